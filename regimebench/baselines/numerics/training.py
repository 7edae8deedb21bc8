"""The one training loop of the torch forecasters."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from regimebench.baselines.numerics.search import CHOSEN
from regimebench.baselines.numerics.soap import NetworkSoap
from regimebench.contract import require_count, unknown

_log = logging.getLogger(__name__)

_OPTIMIZERS = "soap", "adamw", "adam"
_REPORTS = 10
# A report takes one validation batch for this many steps of the whole training, up to a limit.
_STEPS_PER_BATCH, _VALIDATION_BATCHES = 80, 16

Examples = tuple[Tensor, Tensor]


@dataclass(kw_only=True)
class Training:
    """How a network is trained.

    Attributes:
        window: Time steps in a training sequence, from 2 up to the length of the contexts.
        steps: Optimiser steps.
        batch: Sequences in a step.
        optimizer: `"soap"` or `"adamw"`, with warm-up, cosine decay and gradients clipped to
            norm 1; or `"adam"`, at a constant rate.
        flip: Negate half of the sequences, for series that are symmetric about their mean.
        deterministic: Train on the squared error and never add noise, as the paper does.
            Otherwise train on the Gaussian likelihood.
    """

    window: int = CHOSEN
    steps: int = CHOSEN
    batch: int = 64
    learning_rate: float = 2e-3
    weight_decay: float = 0.01
    optimizer: str = "soap"
    flip: bool = False
    deterministic: bool = False

    def __post_init__(self) -> None:
        if self.optimizer not in _OPTIMIZERS:
            raise unknown("optimizer", str(self.optimizer), _OPTIMIZERS)
        for name, least in ("window", 2), ("steps", 1), ("batch", 1):
            if name == "batch" or getattr(self, name) is not None:
                require_count(name, getattr(self, name), least)

    def rate(self, step: int) -> float:
        """The learning rate at a step."""
        if self.optimizer == "adam":
            return self.learning_rate
        warm_up = min(1, 20 * (step + 1) / self.steps)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * step / self.steps)) / 2


def gaussian(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """A network's outputs as a mean and a log-spread, which is kept above float32's rounding."""
    mean, raw = outputs.chunk(2, dim=-1)
    return mean, nn.functional.softplus(raw + 9) - 9


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Take numbers below 10⁻³⁸ as zero. Sharp attention makes many, and CPUs are slow on them."""
    # Threads inherit the setting, so torch's own are started first, by a long enough operation.
    before = not (torch.full([2**16], 1e-30) * 1e-10).numpy()[0]
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)


def train_network(
    network: nn.Module,
    train: Examples,
    validation: Examples,
    parameters: int,
    settings: Training,
    rng: Generator,
    keep_best: bool = False,
) -> None:
    """Train in place on inputs and targets `[trajectory, time, ...]`.

    The last `parameters` inputs are parameters, which a flip leaves alone. With `keep_best` the
    network ends with the weights that had the least validation loss, and not the last ones.
    """
    device = train[0].device
    signs = torch.where(torch.arange(train[0].shape[2], 0, -1, device=device) > parameters, -1, 1)

    def sequences(inputs: Tensor, targets: Tensor) -> Examples:
        """Views of every training sequence, `[trajectory, start, time, ...]`."""
        if settings.flip:
            inputs, targets = torch.cat([inputs, signs * inputs]), torch.cat([targets, -targets])
        return inputs.unfold(1, settings.window, 1).mT, targets.unfold(1, settings.window, 1).mT

    train, validation = sequences(*train), sequences(*validation)

    def draw(data: Examples, batches: int) -> Tensor:
        """The trajectory and start of each sequence, `[batch, 2, sequence]`."""
        ends = np.array(data[0].shape[:2])[:, None]
        return torch.from_numpy(rng.integers(0, ends, (batches, 2, settings.batch))).to(device)

    def loss(data: Examples, picks: Tensor) -> Tensor:
        rows, starts = picks
        mean, log_spread = gaussian(network(data[0][rows, starts]))
        errors: Tensor = mean - data[1][rows, starts, -mean.shape[1] :]
        if settings.deterministic:
            return errors.square().mean()
        return ((errors * torch.exp(-log_spread)).square() / 2 + log_spread).mean()

    weights, current = list(network.parameters()), draw(train, 1)[0]
    update = _optimizer(network, settings)

    def differentiate() -> None:
        for weight in weights:
            weight.grad = None
        torch.autograd.backward(loss(train, current))

    run = _graphed(differentiate) if device.type == "cuda" else differentiate
    batches = min(_VALIDATION_BATCHES, math.ceil(settings.steps / _STEPS_PER_BATCH))
    held_out = draw(validation, batches)
    least, best = math.inf, None
    for steps in np.array_split(np.arange(settings.steps), min(_REPORTS, settings.steps)):
        for step, picks in zip(steps.tolist(), draw(train, len(steps)), strict=True):
            current.copy_(picks)
            run()
            update(settings.rate(step))
        with torch.no_grad():
            value = torch.stack([loss(validation, picks) for picks in held_out]).mean().item()
        _log.info("training: step %d of %d, validation loss %.4g", step + 1, settings.steps, value)
        if not math.isfinite(value):
            raise FloatingPointError(f"training diverged by step {step + 1}; lower learning_rate.")
        if keep_best and value < least:
            least, best = value, deepcopy(network.state_dict())
    if best is not None:
        network.load_state_dict(best)


def _optimizer(network: nn.Module, settings: Training) -> Callable[[float], None]:
    """What updates the weights from their gradients, given the learning rate."""
    if settings.optimizer == "soap":
        return NetworkSoap(network, settings.weight_decay).step
    weights, plain = list(network.parameters()), settings.optimizer == "adam"
    adam = torch.optim.AdamW(
        weights, weight_decay=0 if plain else settings.weight_decay, fused=True
    )

    def update(rate: float) -> None:
        if not plain:
            nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        adam.param_groups[0]["lr"] = rate
        adam.step()

    return update


def _graphed(update: Callable[[], None]) -> Callable[[], None]:
    """`update`, replayed as one CUDA graph: kernel launches would otherwise dominate."""
    graph, stream, calls = torch.cuda.CUDAGraph(), torch.cuda.Stream(), 0  # type: ignore[no-untyped-call]

    def run() -> None:
        nonlocal calls
        calls += 1
        if calls <= 3:
            # Capture needs the libraries' workspaces to exist already.
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                update()
            torch.cuda.current_stream().wait_stream(stream)
            return
        if calls == 4:
            with torch.cuda.graph(graph, stream=stream):
                update()
        graph.replay()

    return run
