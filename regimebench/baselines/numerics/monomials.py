"""The terms of polynomials, quickly enough for every stage of a long integration."""

import numpy as np

from regimebench.contract import Array
from regimebench.contract.compiling import cached_njit


def factors_of(powers: np.ndarray) -> np.ndarray:
    """Each term's variables, with repeats and then −1, `[term, degree]`.

    Args:
        powers: Each variable's exponent, `[term, variable]`.
    """
    factors = np.full((len(powers), powers.sum(axis=1).max(initial=0)), -1)
    for row, exponents in zip(factors, powers, strict=True):
        row[: exponents.sum()] = np.repeat(np.arange(len(exponents)), exponents)
    return factors


@cached_njit(nogil=True)
def monomials(variables: Array, factors: np.ndarray) -> Array:
    """The terms `[term, example]` of `variables [variable, example]`."""
    examples = variables.shape[1]
    terms = np.empty((len(factors), examples))
    for k in range(len(factors)):
        for example in range(examples):
            terms[k, example] = 1.0
        for place in range(factors.shape[1]):
            factor = factors[k, place]
            if factor >= 0:
                for example in range(examples):
                    terms[k, example] *= variables[factor, example]
    return terms


@cached_njit(nogil=True)
def chebyshev(x: Array, degree: int) -> Array:
    """The Chebyshev polynomials T₀ to T_degree of `x [example]`, as `[degree + 1, example]`."""
    terms = np.empty((degree + 1, len(x)))
    for example in range(len(x)):
        terms[0, example] = 1.0
    for k in range(1, degree + 1):
        # T₁ = x·T₀, and from there on T_k = 2x·T_(k−1) − T_(k−2).
        term, last, earlier, n = terms[k], terms[k - 1], terms[max(k - 2, 0)], min(k, 2.0)
        for example in range(len(x)):
            term[example] = n * x[example] * last[example] - (n - 1) * earlier[example]
    return terms
