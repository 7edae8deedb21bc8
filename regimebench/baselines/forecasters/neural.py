"""What the LSTM and the transformers share: their settings, their head and their rollout."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from regimebench.baselines.forecasters.self_tuning import Windowed
from regimebench.baselines.numerics.encoding import Encoding, distinct, time_scale, unit_gain
from regimebench.baselines.numerics.rehearsal import Rehearsal, sample_limits
from regimebench.baselines.numerics.search import CHOSEN, Settings, descend
from regimebench.baselines.numerics.training import (
    Training,
    flushing_denormals,
    gaussian,
    train_network,
)
from regimebench.contract import Array, Query, Step, Trajectories, UsageError
from regimebench.contract.devices import torch_device

_WINDOWS = 8, 32
_TRIALS = 3
# A series that takes this many steps to move by its spread is predicted by increments. Values may
# win a trial there, but they carry over badly to unseen parameters.
_FINE = 1.5
# A trial takes this share of the steps.
_TRIAL_SHARE = 0.1
# What a parameter's half-range becomes, in a channel's spreads.
_PARAMETER_SHARE = 0.3

Rows: TypeAlias = "Tensor | slice"
ALL = slice(None)


class Network(nn.Module, ABC):
    """Maps encoded steps to the mean and log-spread of the next target, `2 · channel` numbers."""

    @abstractmethod
    def forward(self, inputs: Tensor) -> Tensor:
        """From `[batch, time, input]`, predictions for the last one or more times."""

    @abstractmethod
    def prime(self, inputs: Tensor, rows: Rows = ALL) -> Any:
        """The state after reading contexts, for these `rows` of them, which may repeat."""

    @abstractmethod
    def advance(self, inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
        """From one more step `[batch, 1, input]`, its prediction and the new state."""


@dataclass(kw_only=True)
class NeuralForecaster(Training, Windowed, ABC):
    """A network that predicts a Gaussian for the next step, and samples it when asked to.

    If `window` or `increments` is None, brief trainings choose it by their validation rollouts.
    Sizes left as None follow from the channels. If `steps` is None, a fixed number are taken, and
    the weights with the least validation loss are kept.

    Attributes:
        increments: Also read the last increment, and predict the next one and not the value.
        parameter_gain: What the centred parameters are multiplied by. If None, it is set for each
            from its training range.
        device: `"cpu"`, `"cuda"` or `"cuda:N"`.
        tf32: On a GPU, multiply matrices with 10-bit mantissas.
    """

    increments: bool = CHOSEN
    parameter_gain: float | None = None
    device: str = "cpu"
    tf32: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._device = torch_device(self.device)

    @abstractmethod
    def network(self, inputs: int, outputs: int) -> Network:
        """A new, untrained network."""

    @abstractmethod
    def _sizes(self, channels: int, window: int) -> Settings:
        """Values for `steps` and for the network's sizes, should they be open."""

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array.astype(np.float32)).to(self._device)

    @contextmanager
    def _repeatable(self) -> Iterator[None]:
        """On a GPU, keep to kernels whose sums have a fixed order and the stated precision."""
        if self._device.type == "cpu":
            with flushing_denormals():
                yield
            return
        before = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high" if self.tf32 else "highest")
        cudnn = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=self.tf32)
        try:
            with torch.cuda.device(self._device), cudnn:
                yield
        finally:
            torch.set_float32_matmul_precision(before)

    def fit(self, train: Trajectories, validation: Trajectories, rng: Generator) -> None:
        choosing = self._reopen()
        shortest = min(train.values.shape[1], validation.values.shape[1])
        if (self.window or 2) >= shortest:
            raise UsageError(
                f"window={self.window or 2} must be shorter than the series given to fit."
            )

        if choosing:
            self._limits = sample_limits(train, validation)

        def sized(settings: Settings) -> "NeuralForecaster":
            return self._with(settings | self._sizes(train.values.shape[2], settings["window"]))

        windows = sorted({max(2, min(window, shortest // 3)) for window in _WINDOWS})
        increments = (True,) if time_scale(train.values) >= _FINE else (False, True)
        ladders = self._ladders(increments=increments, window=windows)
        best: Settings = {name: ladder[0] for name, ladder in ladders.items()}
        if any(len(ladder) > 1 for ladder in ladders.values()):
            rehearsal = Rehearsal.of(train, validation, 64, max(ladders["window"]))
            seed = rng.integers(2**63)

            def loss(settings: Settings) -> float:
                trial = sized(settings)
                trial.steps = math.ceil(_TRIAL_SHARE * trial.steps)
                trial._train(train, validation, np.random.default_rng(seed), keep_best=False)
                return rehearsal.loss(trial)

            best = descend(ladders, [best], loss, _TRIALS)[0]
        self._become(sized(best))
        self._train(train, validation, rng, keep_best="steps" in choosing)

    def _train(
        self, train: Trajectories, validation: Trajectories, rng: Generator, keep_best: bool
    ) -> None:
        gain = self.parameter_gain
        self._encoding = Encoding.standardising(
            train, self.increments, _PARAMETER_SHARE * unit_gain(train) if gain is None else gain
        )
        fitted, held_out = (
            (self._tensor(inputs), self._tensor(targets))
            for inputs, targets in map(self._encoding.examples, (train, validation))
        )
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            network = self.network(fitted[0].shape[2], 2 * fitted[1].shape[2])
        self._networks = [network.to(self._device)]
        with self._repeatable():
            parameters = train.parameters.shape[2]
            train_network(network, fitted, held_out, parameters, self, rng, keep_best)

    def forecast(self, query: Query, rng: Generator) -> Array:
        with self._repeatable(), torch.inference_mode():
            return super().forecast(query, rng)

    def stepper(self, context: Trajectories) -> Step:
        different, places = distinct(context)
        past, rows = self._tensor(self._encoding.examples(different)[0]), torch.from_numpy(places)
        states = [network.prime(past, rows) for network in self._networks]

        def step(history: Array, parameters: Array, rng: Generator | None) -> Array:
            inputs, outputs = self._tensor(self._encoding.encode(history, parameters)[:, None]), []
            for k, network in enumerate(self._networks):
                output, states[k] = network.advance(inputs, states[k])
                outputs.append(output)
            predicted = torch.cat(outputs, dim=1).cpu().double()
            mean = predicted.numpy()[..., : history.shape[2]].mean(axis=1)
            if rng is not None and not self.deterministic:
                spread = np.exp(gaussian(predicted)[1].numpy()).mean(axis=1)
                mean += spread * rng.standard_normal(mean.shape)
            return self._encoding.decode(history, mean)

        return self._limited(step, context)

    def save(self, folder: Path) -> None:
        """Write the network's `state_dict` to `weights.pt`."""
        torch.save(self._networks[0].state_dict(), Path(folder) / "weights.pt")
