"""Symbolic derivatives, in forms that still evaluate at zero and in saturation."""

from collections import defaultdict
from typing import Any

import sympy


class Absolute(sympy.Function):  # type: ignore[misc]
    """SymPy's own allows for a complex argument, and so cannot differentiate abs(log(x))."""

    @classmethod
    def eval(cls, argument: Any) -> Any:
        return abs(argument) if argument.is_number else None

    def fdiff(self, argindex: int = 1) -> Any:
        return sympy.sign(self.args[0], evaluate=False)


class _Power(sympy.Function):  # type: ignore[misc]
    """SymPy's own has the derivatives n·xⁿ/x and xⁿ·log(x), neither of which evaluates at 0."""

    def fdiff(self, argindex: int = 1) -> Any:
        base, exponent = self.args
        if argindex == 1:
            return exponent * _Power(base, exponent - 1)
        one_at_zero = 1 - sympy.sign(base, evaluate=False) ** 2
        return self * sympy.log(base + one_at_zero)


class _Tanh(sympy.Function):  # type: ignore[misc]
    """SymPy's own has the derivative 1 − tanh², which rounds to 0 and so loses the stability."""

    def fdiff(self, argindex: int = 1) -> Any:
        return sympy.cosh(self.args[0]) ** -2


def _derivative(formula: Any, variable: Any) -> Any:
    """∂formula/∂variable. It must pass through `printable` before it is compiled."""
    coefficient, rest = formula.as_coeff_Mul()
    if rest == variable:
        return coefficient
    guarded = formula.replace(sympy.tanh, _Tanh).replace(
        lambda e: e.is_Pow and not (e.exp.is_Integer or e.is_number), lambda e: _Power(*e.args)
    )
    return guarded.diff(variable)


def gradient(formula: Any) -> dict[Any, Any]:
    """The derivative by each variable that occurs. A term is visited only for its own."""
    parts = defaultdict(list)
    for term in sympy.Add.make_args(formula):
        for variable in term.free_symbols:
            parts[variable].append(_derivative(term, variable))
    return {variable: sympy.Add(*terms) for variable, terms in parts.items()}


def printable(formula: Any) -> Any:
    """The same formula in functions that SymPy can write as NumPy's and as torch's."""
    plain = formula.replace(_Power, sympy.Pow).replace(_Tanh, sympy.tanh)
    return plain.replace(Absolute, lambda e: e * sympy.sign(e, evaluate=False))
