"""How the loops of the small fits are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

from regimebench.contract.compiling import cached_njit

_Function = TypeVar("_Function", bound=Callable[..., object])


def compiled(function: _Function) -> _Function:
    """Numba's version of a function, kept on disk. NaN and infinity pass through as in NumPy."""
    return cast(_Function, cached_njit(error_model="numpy", fastmath={"contract"})(function))
