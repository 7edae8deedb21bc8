"""A map's next state or an ODE's rate of change, from a user's equations or function."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy
from numba import njit, types
from numba.extending import is_jitted
from sympy.printing.pycode import PythonCodePrinter

from regimebench.contract import Array, UsageError
from regimebench.contract.equations import parse_equations

# Called with `state [variable, lane]` and `parameter [lane]`; it fills `out [variable, lane]`.
Rule = Callable[[Array, Array, Array], None]
SIGNATURE = types.void(types.float64[:, ::1], types.float64[::1], types.float64[:, ::1])
# Compiled equations are quickest on this many lanes. It is enough for a state of 64 variables
# with a neighbour along each.
WIDTH = 72
# For a compiled function that Python never calls. It then compiles sooner.
INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_HOW = (
    "It must be batched: f(state, parameter) takes state [row, variable] and parameter [row], "
    "and returns [row, variable] or a tuple with one [row] array for each variable. Write it "
    "with NumPy, starting as in `x, y, z = state.T`."
)


def from_equations(
    equations: Mapping[str, str], parameter: str | None, constants: Mapping[str, float]
) -> Callable[[], Rule]:
    """Parse the equations now, and return what compiles them."""
    symbols, sides = parse_equations(equations, parameter, constants)
    return functools.cache(lambda: _compiled(symbols, sides))


class _Printer(PythonCodePrinter):  # type: ignore[misc]
    """Numba's whole numbers have only 64 bits."""

    def _print_Integer(self, number: Any) -> str:
        return str(number) if abs(number) < 1000 else repr(float(number))

    def _print_Rational(self, number: Any) -> str:
        return repr(float(number))


def _compiled(symbols: Sequence[Any], sides: Sequence[Any]) -> Rule:
    """The source is printed from the parsed formulas, and holds none of the user's text."""
    shared, results = sympy.cse(sides, sympy.numbered_symbols("t"))
    code = _Printer({"user_functions": {"Absolute": "abs"}}).doprint
    lines = [f"{symbol} = state[{k}, lane]" for k, symbol in enumerate(symbols[:-1])]
    lines += [f"{symbols[-1]} = parameter[lane]"]
    lines += [f"{symbol} = {code(formula)}" for symbol, formula in shared]
    lines += [f"out[{k}, lane] = {code(formula)}" for k, formula in enumerate(results)]
    return _loop_over_lanes(tuple(lines))


@functools.lru_cache(maxsize=16)
def _loop_over_lanes(lines: tuple[str, ...]) -> Rule:
    """Tasks that differ only in their noise, channels or parameter values share one compilation."""
    head = "import math\ndef rule(state, parameter, out):\n for lane in range(len(parameter)):"
    namespace: dict[str, Any] = {}
    exec("\n  ".join([head, *lines]), namespace)
    loop = njit(forceinline=True, error_model="numpy", **INNER)(namespace["rule"])

    def rule(state: Array, parameter: Array, out: Array) -> None:
        # LLVM makes vectors of many equations only if it knows how far apart their rows lie.
        if state.shape[1] == WIDTH and out.shape[1] == WIDTH:
            loop(state, parameter, out)
        else:
            loop(state, parameter, out)

    compiled: Rule = njit(SIGNATURE, error_model="numpy")(rule)
    return compiled


def from_function(function: Callable[..., Any], start: Array, parameters: Array) -> Rule:
    """The rule of a batched `function(state, parameter)`, which is tried near `start`.

    A function that Numba compiled runs inside the compiled integrator.
    """
    rows, size = len(start) + 2, len(start)
    states = start + 1e-6 * sizes(start) * np.random.default_rng(0).random((rows, size))
    values = np.resize(parameters, rows)
    together = _checked(function, states, values)
    apart = np.vstack([_checked(function, states[[k]], values[[k]]) for k in range(rows)])
    if not np.isfinite(together).all():
        unset = " No train values were given, so its parameter is NaN." * bool(np.isnan(values[0]))
        raise UsageError(f"function is not finite at start; it gives {together[0]}.{unset}")
    if not np.allclose(together, apart, rtol=1e-9, atol=1e-12 * np.abs(apart).max()):
        raise UsageError(
            "function gives a row one value in a batch and another alone, so it is random or "
            f"mixes the rows. {_HOW}"
        )

    def rule(state: Array, parameter: Array, out: Array) -> None:
        try:
            found = function(state.copy().T, parameter.copy())
        except Exception as error:
            raise UsageError(
                f"function raised {type(error).__name__}: {error}. For a state that is not finite "
                "or is outside its domain, it must return NaN instead."
            ) from error
        if isinstance(found, np.ndarray):
            out[...] = found.T
        else:
            for k, component in enumerate(found):
                out[k] = component

    def compiled(state: Array, parameter: Array, out: Array) -> None:
        found = function(state.copy().T, parameter.copy())
        for k in range(len(out)):
            for lane in range(len(parameter)):
                out[k, lane] = found[lane, k]

    if is_jitted(function) and getattr(function(np.asfortranarray(states), values), "ndim", 0) == 2:
        rule = njit(SIGNATURE)(compiled)
    return rule


def _checked(function: Callable[..., Any], states: Array, parameters: Array) -> Array:
    try:
        with np.errstate(all="ignore"):
            found = function(np.array(states, order="F"), parameters.copy())
        if isinstance(found, tuple | list):
            found = np.stack([np.broadcast_to(part, len(states)) for part in found], axis=1)
        elif states.shape[1] == 1 and getattr(found, "shape", None) == (len(states),):
            found = found[:, None]
    except Exception as error:
        raise UsageError(
            f"function raised {type(error).__name__}: {error} (for a state of shape "
            f"{states.shape}). {_HOW}"
        ) from error
    if not isinstance(found, np.ndarray) or found.shape != states.shape:
        got = f"shape {found.shape}" if isinstance(found, np.ndarray) else type(found).__name__
        raise UsageError(f"function returned {got} for a state of shape {states.shape}. {_HOW}")
    if found.dtype != np.float64:
        raise UsageError(
            f"function returned {found.dtype}; Lyapunov exponents need real numbers in float64. "
            "Give a complex variable as two real ones."
        )
    return found.copy()


def sizes(start: Array) -> Array:
    """A first guess at each variable's size, where all that is known is one state."""
    return np.where(start != 0, np.abs(start), np.abs(start).max() or 1.0)


def evaluate(rule: Rule, states: Array, parameter: float) -> Array:
    """The rule at `states [lane, variable]`, in that shape."""
    out = np.empty(states.shape[::-1])
    with np.errstate(all="ignore"):
        rule(np.array(states.T, order="C"), np.full(len(states), parameter, float), out)
    return out.T
