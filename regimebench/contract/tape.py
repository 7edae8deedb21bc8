"""Formulas as a list of elementary operations, which arrays of any kind can be passed through."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import sympy

from regimebench.contract.arrays import Array
from regimebench.contract.errors import UsageError
from regimebench.contract.wide_floats import WideFloats, widen

_ARITHMETIC = "add", "sub", "mul", "truediv", "pow"
_NAMES = "exp log sqrt tanh cosh sinh sin cos tan asin acos atan sign"
_FUNCTIONS = _NAMES.split()
OPERATIONS = (*_ARITHMETIC, *_FUNCTIONS)
# Whole powers up to this are products, which are quicker and about as accurate.
_LONGEST_PRODUCT = 8
_LANES = 64


@cache
def _kernel() -> Callable[..., int]:
    """Numba takes a while to import, and a system that is only described never needs it."""
    from regimebench.contract.tape_kernel import run

    return run  # type: ignore[no-any-return]


class Tape:
    """Some formulas in `symbols`, with each distinct part computed once.

    The registers hold the symbols' values, then the `numbers`, then each step's result.

    Attributes:
        steps: An index into `OPERATIONS` and the registers of two operands, `[step, 3]`.
        results: The register of each formula.
    """

    def __init__(self, symbols: Sequence[Any], formulas: Sequence[Any]) -> None:
        recorder = _Recorder(symbols)
        results = [recorder.record(formula) for formula in formulas]
        order = [*symbols, *recorder.numbers, *recorder.steps]
        register = {key: k for k, key in enumerate(order)}
        steps = [(code, register[a], register[b]) for code, a, b in recorder.steps.values()]
        self.steps = np.array(steps, np.intp).reshape(-1, 3)
        self.results = np.array([register[result] for result in results], np.intp)
        self._exact = list(recorder.numbers)
        # A constant that float64 cannot hold, as in (x/1e-9)**50, sends every point the wide way.
        self.numbers = np.array([math.inf if _extreme(c) else float(c) for c in self._exact])
        self._registers = len(order)

    def __call__(self, state: Array, parameter: Array) -> Array:
        """The values `[point, formula]`, by way of wider numbers where float64 fails on the way."""
        count = len(state)
        out = np.empty((count, len(self.results)))
        work = np.empty((self._registers + 1, min(count, _LANES) or 1))
        if _kernel()(self.steps, self.numbers, self.results, state, parameter, work, out):
            failed = np.isinf(out[:, 0])
            inputs = [*state[failed].T, parameter[failed], *map(_wide, self._exact)]
            with np.errstate(all="ignore"):
                for k, value in enumerate(self.replay(np, [*map(widen, inputs)])):
                    out[failed, k] = value.narrow()
        return out

    def replay(self, library: Any, inputs: Sequence[Any]) -> list[Any]:
        """The formulas' values by NumPy's or torch's functions, from the first registers'."""
        values = list(inputs)
        for code, a, b in self.steps.tolist():
            if code < len(_ARITHMETIC):
                values.append(getattr(operator, OPERATIONS[code])(values[a], values[b]))
            else:
                values.append(getattr(library, OPERATIONS[code])(values[a]))
        return [values[k] for k in self.results]


class _Recorder:
    """Turns formulas into steps. An operand is a symbol, a number, or the key of a step."""

    def __init__(self, symbols: Sequence[Any]) -> None:
        self.numbers: dict[Any, None] = {}
        self.steps: dict[str, tuple[int, Any, Any]] = {}
        self._known: dict[Any, Any] = {symbol: symbol for symbol in symbols}

    def record(self, formula: Any) -> Any:
        if formula not in self._known:
            self._known[formula] = self._expand(formula)
        return self._known[formula]

    def _step(self, name: str, a: Any, b: Any = None) -> Any:
        step = OPERATIONS.index(name), a, a if b is None else b
        key = self._known.setdefault(step, f"step {len(self.steps)}")
        self.steps[key] = step
        return key

    def _chain(self, name: str, parts: Sequence[Any]) -> Any:
        operands = map(self.record, parts or [sympy.S.One])
        return reduce(lambda a, b: self._step(name, a, b), operands)

    def _expand(self, formula: Any) -> Any:
        if formula.is_number:
            number = formula if formula.is_Number else formula.evalf(17)
            self.numbers[number] = None
            return number
        if formula.is_Add:
            total = self._chain("add", [t for t in formula.args if not _negated(t)] or [sympy.S(0)])
            for term in filter(_negated, formula.args):
                negative = sympy.Mul(*term.args[1:], evaluate=False)
                total = self._step("sub", total, self.record(negative))
            return total
        if formula.is_Mul or _inverted(formula):
            factors = sympy.Mul.make_args(formula)
            above = self._chain("mul", [f for f in factors if not _inverted(f)])
            below = [sympy.Pow(f.base, -f.exp, evaluate=False) for f in factors if _inverted(f)]
            return self._step("truediv", above, self._chain("mul", below)) if below else above
        if formula.is_Pow:
            base, power = formula.args
            if power.is_Integer and 0 < power <= _LONGEST_PRODUCT:
                return self._chain("mul", [base] * int(power))
            if power == sympy.S.Half:
                return self._step("sqrt", self.record(base))
            return self._step("pow", self.record(base), self.record(power))
        return self._function(formula.func.__name__, self.record(formula.args[0]))

    def _function(self, name: str, argument: Any) -> Any:
        """SymPy's own simplifications can bring in Abs and cot."""
        if name == "Abs":
            return self._step("mul", argument, self._step("sign", argument))
        if name == "cot":
            return self._step("truediv", self.record(sympy.S.One), self._step("tan", argument))
        if name not in _FUNCTIONS:
            raise UsageError(f"The equations lead to the function {name}. Write them another way.")
        return self._step(name, argument)


def _negated(term: Any) -> bool:
    return bool(term.is_Mul and term.args[0] is sympy.S.NegativeOne)


def _inverted(factor: Any) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Number and factor.exp < 0)


def _extreme(number: Any) -> bool:
    return not (number.is_zero or 1e-300 < abs(float(number)) < 1e300)


def _wide(number: Any) -> WideFloats:
    if not _extreme(number):
        return WideFloats(float(number))
    exponent = int(sympy.log(abs(number), 2))
    return WideFloats(float(number / sympy.Integer(2) ** exponent), exponent)
