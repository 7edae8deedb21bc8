"""The Holstein paper's transformer."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from regimebench.baselines.forecasters.neural import ALL, Network, NeuralForecaster, Rows
from regimebench.baselines.numerics.search import CHOSEN, Settings

# On a CPU, windows go through the network this many numbers at a time, to stay in the cache.
_CPU_CHUNK = 2**17

_SHIPPED: Settings = {
    "window": 48,
    "width": 16,
    "features": 4,
    "steps": 4400,
    "increments": True,
    "parameter_gain": 1.0,
}
_ADAMW: Settings = {
    "optimizer": "adamw",
    "steps": 12000,
    "learning_rate": 2e-3,
    "weight_decay": 0.01,
}


@dataclass(kw_only=True)
class Transformer(NeuralForecaster):
    """Single-head attention over the last `window` steps, flattened into a dense head.

    The defaults are a size for CPUs. The recipe `paper` is the paper's own, and needs a GPU.

    Attributes:
        width: The embedding's size, d.
        feed_forward: Hidden units of each block's tanh network.
        features: What each position is reduced to before flattening.
        head: The widths of the two dense ReLU layers.
    """

    width: int = CHOSEN
    layers: int = 2
    feed_forward: int = 32
    features: int = CHOSEN
    head: tuple[int, int] = (128, 128)
    learning_rate: float = 6e-3

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "holstein-[qt]*": _SHIPPED | {"flip": True, "weight_decay": 0.1, "learning_rate": 4e-3},
        "holstein-transfer": _ADAMW | {"parameter_gain": 30.0},
        "logistic-*": _SHIPPED | {"increments": False, "window": 4, "steps": 4000},
        "logistic-noisy": _ADAMW,
        # On this many channels a window of 32 would cost three times as much.
        "holstein-field": {"window": 8, "increments": True},
        "chaos-lorenz96": {"window": 8, "increments": True},
    }
    recipes = {
        "paper": {
            "window": 201,
            "width": 500,
            "feed_forward": 1536,
            "features": 4,
            "head": (1024, 1408),
            "increments": False,
            "flip": False,
            "deterministic": True,
            "optimizer": "adam",
            "learning_rate": 1e-6,
            "batch": 128,
            # 3,200 epochs of the windows of one 1,233-step series.
            "steps": 25600,
            "device": "cuda",
            "tf32": True,
        }
    }

    def _sizes(self, channels: int, window: int) -> Settings:
        width = max(16, min(2 * channels, 80))
        return {"width": width, "features": width // 2, "steps": 2600 if channels <= 16 else 1200}

    def network(self, inputs: int, outputs: int) -> Network:
        return _Windowed(inputs, outputs, self)


class _Tanh(nn.Module):
    """tanh x = 2 σ(2x) − 1. On a CPU, torch's sigmoid is up to ten times as fast as its tanh."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, x).sigmoid_().mul(2).sub_(1)


class _Block(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.mix = nn.Linear(width, width, bias=False)
        self.feed = nn.Sequential(nn.Linear(width, hidden), _Tanh(), nn.Linear(hidden, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        # With one head, the keys' and values' matrices join those of the queries and the mix.
        query, key, value = self.project.weight.chunk(3)
        queries = x @ (query.T @ key / x.shape[2] ** 0.5)
        # A softmax along a short last axis is slow, so the scores are `[batch, key, query]`.
        attended = torch.bmm(torch.bmm(x, queries.mT).softmax(1).mT, x)
        x = self.first_norm(x + attended @ (self.mix.weight @ value).T)
        mixed: Tensor = self.second_norm(x + self.feed(x))
        return mixed


class _Windowed(Network):
    positions: Tensor

    def __init__(self, inputs: int, outputs: int, size: Transformer) -> None:
        super().__init__()
        k = torch.arange(1, size.width + 1)
        angles = torch.arange(size.window)[:, None] * 1000 ** (-2 * k / size.width)
        self.register_buffer("positions", torch.where(k % 2 == 0, angles.sin(), angles.cos()))
        self.embed = nn.Linear(inputs, size.width)
        first, second = size.head
        self.body = nn.Sequential(
            *(_Block(size.width, size.feed_forward) for _ in range(size.layers)),
            nn.Linear(size.width, size.features),
            nn.Flatten(),
            *(nn.Linear(size.window * size.features, first), nn.ReLU()),
            *(nn.Linear(first, second), nn.ReLU()),
            nn.Linear(second, outputs),
        )

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.body(self.embed(inputs) + self.positions)
        return outputs[:, None]

    def prime(self, inputs: Tensor, rows: Rows = ALL) -> Tensor:
        return inputs[:, -len(self.positions) :][rows]

    def advance(self, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        window = torch.cat([state, inputs], dim=1)[:, -len(self.positions) :]
        rows = len(window) if window.is_cuda else max(1, _CPU_CHUNK // self.positions.numel())
        return torch.cat([self(part) for part in torch.split(window, rows)]), window
