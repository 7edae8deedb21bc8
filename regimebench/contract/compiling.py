"""How hot loops are compiled. Importing this imports Numba, which takes a while."""

from collections.abc import Callable
from typing import Any

from numba import njit


def cached_njit(*signature: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, whose machine code is kept on disk if there is a place for it.

    There is none in a container whose packages and home folder are both read-only. Numba refuses
    `cache=True` there, so each process compiles for itself.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(*signature, cache=True, **options)(function)
        except RuntimeError:
            return njit(*signature, **options)(function)

    return decorate
