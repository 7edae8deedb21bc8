"""Equations as text, turned into batched functions and their exact derivatives."""

import math
import re
from collections.abc import Mapping, Sequence
from tokenize import TokenError
from typing import Any

import sympy

from regimebench.contract.derivatives import Absolute, gradient
from regimebench.contract.errors import UsageError, unknown
from regimebench.contract.formulas import Formulas


def _exp(argument: Any) -> Any:
    """SymPy would split exp(1060.0 − 4x) into two factors that overflow, but keeps a fraction."""
    offset, rest = argument.as_coeff_Add()
    return sympy.exp(sympy.Rational(offset) + rest)


_NAMED_AS_IN_SYMPY = "log sqrt sin cos tan asin acos atan sinh cosh tanh"
_FUNCTIONS = {name: getattr(sympy, name) for name in _NAMED_AS_IN_SYMPY.split()} | {
    "abs": Absolute,
    "exp": _exp,
    "ln": sympy.log,
}
_TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<name>[^\W\d]\w*)(?P<call>\s*\()?"
    r"|(?P<other>//|[^-+*/()\s])"
)


def parse_equations(
    equations: Mapping[str, str], parameter: str | None, constants: Mapping[str, float]
) -> tuple[Sequence[Any], list[Any]]:
    """SymPy's symbols for the variables and then the parameter, and each right-hand side."""
    names = [*equations, *([parameter] if parameter else []), *constants]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(
                f"{name!r} is defined twice. It can be a variable, the parameter or a constant."
            )
    symbols = sympy.symbols(f"x:{len(equations) + 1}", real=True)
    meanings = {"pi": _number("pi", math.pi)} | dict(zip(names, symbols, strict=False))
    meanings |= {name: _number(name, value) for name, value in constants.items()}
    return symbols, [_parse(name, str(text), meanings) for name, text in equations.items()]


def compile_equations(
    equations: Mapping[str, str], parameter: str, constants: Mapping[str, float]
) -> tuple[Formulas, Formulas, Formulas]:
    """F, ∂F/∂state and ∂F/∂parameter."""
    (symbols, sides), size = parse_equations(equations, parameter, constants), len(equations)
    columns = {symbol: k for k, symbol in enumerate(symbols[:-1])}
    jacobian: dict[int, Any] = {}
    by_parameter = {}
    for row, slopes in enumerate(map(gradient, sides)):
        by_parameter[row] = slopes.pop(symbols[-1], sympy.S.Zero)
        jacobian |= {row * size + columns[x]: slope for x, slope in slopes.items()}
    return (
        Formulas(symbols, dict(enumerate(sides)), (size,)),
        Formulas(symbols, jacobian, (size, size)),
        Formulas(symbols, by_parameter, (size,)),
    )


def _number(name: str, value: Any) -> Any:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise UsageError(f"The constant {name!r} must be a finite number; got {value!r}.")
    whole = number.is_integer() and abs(number) < 1000
    return sympy.Integer(int(number)) if whole else sympy.Float(number, 17)


def _parse(variable: str, text: str, meanings: Mapping[str, Any]) -> Any:
    """Every name is swapped for a placeholder first, so SymPy and Python never interpret one."""
    placeholders: dict[str, Any] = {}
    where = f"It is in the equation for {variable!r}."

    def swap(token: re.Match[str]) -> str:
        name = token["name"]
        if token["other"] == "^":
            return "**"
        if token["other"]:
            raise UsageError(f"Cannot read {token['other']!r}. {where}")
        if token["number"]:
            meaning = _number(token["number"], token["number"])
        elif token["call"]:
            if name not in _FUNCTIONS:
                raise unknown("function", name, _FUNCTIONS, f"{where} A product needs its *.")
            meaning = _FUNCTIONS[name]
        elif name in meanings:
            meaning = meanings[name]
        else:
            raise unknown("name", name, meanings, f"{where} Define it in constants.")
        key = f"_{len(placeholders)}"
        placeholders[key] = meaning
        return f" {key}{token['call'] or ''} "

    code = "(" + _TOKEN.sub(swap, text) + ")"
    try:
        side = sympy.parse_expr(code, placeholders, transformations=())
    except (SyntaxError, TokenError, TypeError):
        side = None
    if not isinstance(side, sympy.Expr):
        raise UsageError(
            f"The equation for {variable!r} is not a formula: {text!r}. "
            "Check its brackets, and write each product with *."
        )
    if side.has(sympy.I, sympy.zoo, sympy.nan):
        raise UsageError(f"The equation for {variable!r} has no real value: {text!r}.")
    return side
