"""A long short-term memory network."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from regimebench.baselines.forecasters.neural import ALL, Network, NeuralForecaster, Rows
from regimebench.baselines.numerics.search import CHOSEN, Settings

_SHIPPED: Settings = {"width": 96, "steps": 2800, "increments": True, "parameter_gain": 1.0}
# SOAP fits the training parameters sooner, but on the dev split it does worse at unseen ones.
_ADAMW: Settings = {"optimizer": "adamw", "steps": 8000, "learning_rate": 1e-2}


@dataclass(kw_only=True)
class Lstm(NeuralForecaster):
    """An LSTM of `layers` layers with `width` units, and a linear head."""

    width: int = CHOSEN
    layers: int = 1
    batch: int = 16
    learning_rate: float = 1.5e-2

    presets = {
        "holstein-[qt]*": _SHIPPED | {"flip": True, "window": 200, "batch": 10},
        "holstein-quench": {"weight_decay": 0.1},
        "holstein-transfer": _ADAMW | {"parameter_gain": 30.0},
        "logistic-*": _SHIPPED
        | _ADAMW
        | {"increments": False, "width": 32, "window": 16, "batch": 32},
        "logistic-warped": {"parameter_gain": 3.0},
    }
    recipes = {"long": _ADAMW | {"weight_decay": 0.01}}

    def _sizes(self, channels: int, window: int) -> Settings:
        return {"width": min(max(64, 4 * channels), 160), "steps": 3000 if channels <= 16 else 1000}

    def network(self, inputs: int, outputs: int) -> Network:
        return _Recurrent(inputs, outputs, self.width, self.layers)


class _Recurrent(Network):
    def __init__(self, inputs: int, outputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(inputs, width, layers, batch_first=True)
        self.head = nn.Linear(width, outputs)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.advance(inputs, None)[0]

    def prime(self, inputs: Tensor, rows: Rows = ALL) -> Any:
        return tuple(part[:, rows] for part in self.cells(inputs)[1])

    def advance(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        hidden, state = self.cells(inputs, state)
        return self.head(hidden), state
