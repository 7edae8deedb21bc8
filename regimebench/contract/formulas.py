"""An array of formulas as a batched function of state and parameter."""

import math
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from regimebench.contract.arrays import Array
from regimebench.contract.derivatives import printable
from regimebench.contract.errors import UsageError
from regimebench.contract.tape import Tape


class Formulas:
    """Takes `state [..., n]` and `parameter [...]`, as arrays or tensors, to `[..., *shape]`.

    Attributes:
        slots: The ascending flat indices of the entries that have a formula. The others are 0.
    """

    def __init__(
        self, symbols: Sequence[Any], entries: Mapping[int, Any], shape: tuple[int, ...]
    ) -> None:
        slots = sorted(entries)
        self.slots, self.shape, self._size = np.array(slots, np.intp), shape, math.prod(shape)
        self._source = symbols, [entries[slot] for slot in slots]

    @cached_property
    def _tape(self) -> Tape:
        symbols, formulas = self._source
        return Tape(symbols, [printable(formula) for formula in formulas])

    def __getstate__(self) -> dict[str, Any]:
        """The same before and after the first call, which records the tape."""
        return {name: value for name, value in vars(self).items() if name != "_tape"}

    def nonzeros(self, state: Array, parameter: Array) -> Array:
        """The entries in `slots`, `[point, slot]`, at `state [point, n]`, `parameter [point]`.

        It checks nothing: both must be C-contiguous float64 arrays.
        """
        return self._tape(state, parameter)

    def __call__(self, state: Any, parameter: Any) -> Any:
        if type(state) is not np.ndarray or type(parameter) is not np.ndarray:
            torch = sys.modules.get("torch")
            if torch and (torch.is_tensor(state) or torch.is_tensor(parameter)):
                return self._of_tensors(torch, state, parameter)
        state, parameter = np.asarray(state, float), np.asarray(parameter, float)
        batch = parameter.shape
        if state.shape != (*batch, self.shape[0]):
            batch = self._batch(state, parameter)
            state = np.broadcast_to(state, (*batch, self.shape[0])).copy()
            parameter = np.broadcast_to(parameter, batch).copy()
        out = values = self._tape(state.ravel().reshape(-1, self.shape[0]), parameter.ravel())
        if len(self.slots) < self._size:
            out = np.zeros((len(values), self._size))
            out[:, self.slots] = values
        return out.reshape(batch + self.shape)

    def _batch(self, state: Any, parameter: Any) -> tuple[int, ...]:
        size, batch = self.shape[0], tuple(state.shape[:-1])
        if state.shape[-1:] != (size,):
            raise UsageError(f"state has shape {tuple(state.shape)}; expected [..., {size}].")
        if parameter.ndim > len(batch) > 0:
            raise UsageError(
                f"parameter has shape {tuple(parameter.shape)}; expected {batch}, "
                "one number for each state."
            )
        return np.broadcast_shapes(batch, tuple(parameter.shape))

    def _of_tensors(self, torch: Any, state: Any, parameter: Any) -> Any:
        like = state if torch.is_tensor(state) else parameter
        options = {"dtype": like.dtype, "device": like.device}
        state, parameter = (torch.as_tensor(x, **options) for x in (state, parameter))
        batch = self._batch(state, parameter)
        numbers = [c if math.isfinite(c) else math.nan for c in self._tape.numbers.tolist()]
        values = self._tape.replay(torch, [*state.unbind(-1), parameter, *numbers])
        out = torch.zeros((*batch, self._size), **options)
        for slot, value in zip(self.slots.tolist(), values, strict=True):
            out[..., slot] = value
        out = out.reshape(*batch, *self.shape)
        if not out.isfinite().all():
            wide = self(*(x.detach().cpu().double().numpy() for x in (state, parameter)))
            out = out.where(out.isfinite(), torch.as_tensor(wide, **options))
        return out
