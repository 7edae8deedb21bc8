"""A decoder-only transformer whose rollout caches keys and values."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from regimebench.baselines.forecasters.neural import ALL, Network, NeuralForecaster, Rows
from regimebench.baselines.numerics.search import CHOSEN, Settings
from regimebench.contract import UsageError

# Contexts are read this many at a time, which bounds the memory of their attention scores.
_PRIMED_ROWS = 32

_SHIPPED: Settings = {
    "window": 96,
    "span": 48,
    "width": 32,
    "steps": 3000,
    "increments": True,
    "parameter_gain": 1.0,
}
_ADAMW: Settings = {
    "optimizer": "adamw",
    "steps": 8000,
    "learning_rate": 8e-3,
    "weight_decay": 0.01,
}


@dataclass(kw_only=True)
class CausalTransformer(NeuralForecaster):
    """Pre-norm blocks in which each step attends to the last `span` steps.

    Positions are rotary, so only their differences matter, and a cached rollout of any length
    equals the training pass. Training `window` should be at least `layers · span`.
    """

    width: int = CHOSEN
    layers: int = 2
    heads: int = 4
    span: int = CHOSEN
    batch: int = 12
    learning_rate: float = 8e-3

    presets = {
        "holstein-[qt]*": _SHIPPED | {"flip": True, "weight_decay": 0.1, "learning_rate": 5e-3},
        "holstein-transfer": _ADAMW | {"parameter_gain": 30.0},
        "logistic-*": _SHIPPED | {"increments": False, "span": 4, "window": 16, "batch": 32},
        "logistic-noisy": _ADAMW | {"steps": 1500},
    }

    def _sizes(self, channels: int, window: int) -> Settings:
        unit = 2 * self.heads
        return {
            "width": unit * math.ceil(max(32, min(2 * channels, 80)) / unit),
            "span": max(1, window // self.layers),
            "steps": 2600 if channels <= 16 else 1200,
        }

    def network(self, inputs: int, outputs: int) -> Network:
        if self.width % (2 * self.heads):
            raise UsageError(f"width={self.width} must divide by twice heads={self.heads}.")
        return _Decoder(inputs, outputs, self)


@dataclass
class _Cache:
    """For each layer a ring of keys and values, `[2, span, head, size, batch]`.

    With the batch last, a step's many tiny products are a few long elementwise ones.
    """

    rings: list[Tensor]
    time: int


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def split(self, x: Tensor, turns: Tensor) -> Tensor:
        """Queries, keys and values, `[batch, time, 3, head, size]`."""
        pairs = self.project(x).view(*x.shape[:2], 3, self.heads, -1, 2)
        return torch.view_as_real(torch.view_as_complex(pairs) * turns).flatten(4)

    def forward(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.mix(attended)
        return torch.add(x, self.feed(x))


class _Decoder(Network):
    rates: Tensor
    gains: Tensor

    def __init__(self, inputs: int, outputs: int, size: CausalTransformer) -> None:
        super().__init__()
        self.span, pairs = size.span, size.width // size.heads // 2
        # Queries and keys turn, values do not, and queries take the scores' scale.
        rates = torch.logspace(0, -2, pairs, dtype=torch.float64)
        self.register_buffer("rates", torch.stack([rates, rates, 0 * rates])[:, None], False)
        gains = torch.tensor([(2 * pairs) ** -0.5, 1, 1], dtype=torch.float64)
        self.register_buffer("gains", gains[:, None, None], False)
        self.embed = nn.Linear(inputs, size.width)
        self.blocks = [_Block(size.width, size.heads) for _ in range(size.layers)]
        self.registered = nn.ModuleList(self.blocks)
        self.head = nn.Sequential(nn.LayerNorm(size.width), nn.Linear(size.width, outputs))

    def _turns(self, angles: Tensor) -> Tensor:
        """The rotary phases, from angles in float64 so that late times lose no precision."""
        return torch.polar(self.gains, angles).to(torch.complex64)

    def _read(self, inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        x, seen = self.embed(inputs), []
        times = torch.arange(x.shape[1], device=x.device)
        turns = self._turns(times[:, None, None, None] * self.rates)
        ages = times - times[:, None]
        band = torch.where((ages >= 0) & (ages < self.span), 0.0, -math.inf)
        for block in self.blocks:
            seen.append(block.split(x, turns))
            queries, keys, values = seen[-1].permute(2, 0, 3, 4, 1).flatten(1, 2)
            # A softmax along a short last axis is slow, so the scores are `[..., key, query]`.
            weights = torch.bmm(keys.mT, queries).add_(band).softmax(1)
            x = block(x, torch.bmm(values, weights).view_as(x.mT).mT)
        return self.head(x), seen

    def forward(self, inputs: Tensor) -> Tensor:
        return self._read(inputs)[0]

    def prime(self, inputs: Tensor, rows: Rows = ALL) -> _Cache:
        inputs = inputs[:, -len(self.blocks) * self.span :]
        time, rings = inputs.shape[1], []
        seen = [self._read(part)[1] for part in torch.split(inputs, _PRIMED_ROWS)]
        for parts in zip(*seen, strict=True):
            recent = torch.cat([part[:, -self.span :, 1:] for part in parts]).permute(2, 1, 3, 4, 0)
            padded = nn.functional.pad(recent, (0, 0) * 3 + (self.span - recent.shape[1], 0))
            rings.append(padded.roll(time, dims=1)[..., rows].contiguous())
        return _Cache(rings, time)

    def advance(self, inputs: Tensor, state: _Cache) -> tuple[Tensor, _Cache]:
        x, turns = self.embed(inputs), self._turns(state.time * self.rates)
        for block, ring in zip(self.blocks, state.rings, strict=True):
            new = block.split(x, turns).flatten(1).T.contiguous().view(3, *ring.shape[2:])
            ring[:, state.time % self.span] = new[1:]
            keys, values = ring[:, : state.time + 1]
            weights = (new[0] * keys).sum(2, keepdim=True).softmax(0)
            x = block(x, (weights * values).sum(0).flatten(0, 1).T[:, None])
        return self.head(x), _Cache(state.rings, state.time + 1)
