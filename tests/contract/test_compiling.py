import pytest
from numba import njit

from regimebench.contract.compiling import cached_njit


def test_a_loop_runs_where_its_code_cannot_be_kept():
    """With no source file, Numba has no place for it, as with a read-only package and home."""
    exec("def double(x): return 2 * x", names := {"__name__": __name__})
    with pytest.raises(RuntimeError, match="cannot cache"):
        njit(cache=True)(names["double"])
    assert cached_njit()(names["double"])(21) == 42
