import numpy as np
import pytest

from regimebench.baselines.numerics.factored_jacobian import FactoredJacobian, blocks_of
from regimebench.baselines.numerics.optimizers import levenberg_marquardt


def problem(errors, jacobian):
    """An `evaluate` for any vector of errors and its full Jacobian."""

    def factored(full):
        return FactoredJacobian(
            full.T.copy(), np.ones((1, 1, len(full))), blocks_of([(len(full.T), 1)])
        )

    return lambda weights: (errors(weights)[:, None], lambda: factored(jacobian(weights)))


@pytest.mark.parametrize("shape", [(4, 9), (9, 4)])
def test_a_linear_fit_with_decay_is_ridge_regression(shape):
    rng = np.random.default_rng(0)
    a, b, start = rng.normal(size=shape), rng.normal(size=shape[0]), rng.normal(size=shape[1])
    found = levenberg_marquardt(problem(lambda w: a @ w - b, lambda w: a), start, 50, decay=0.3)
    ridge = np.linalg.solve(a.T @ a + 0.3 * np.eye(shape[1]), a.T @ b)
    assert found == pytest.approx(ridge, abs=1e-7)


def test_it_follows_rosenbrocks_valley_to_the_bottom():
    valley = problem(
        lambda w: np.array([10 * (w[1] - w[0] ** 2), 1 - w[0]]),
        lambda w: np.array([[-20 * w[0], 10], [-1, 0]]),
    )
    assert levenberg_marquardt(valley, np.array([-1.2, 1]), 40) == pytest.approx([1, 1], abs=1e-9)


def test_steps_that_only_the_damping_keeps_short_are_not_taken_for_a_minimum():
    faint = problem(lambda w: 1e-4 * (w - 3), lambda w: np.array([[1e-4]]))
    assert levenberg_marquardt(faint, np.zeros(1), 60, settle=True) == pytest.approx([3])


def test_it_steps_back_from_where_the_errors_are_undefined():
    root = problem(lambda w: np.sqrt(w) - 0.01, lambda w: 0.5 / np.sqrt(w[:, None]))
    with np.errstate(invalid="ignore"):
        found = levenberg_marquardt(root, np.ones(1), 60, damping=1e-14)
    assert found == pytest.approx([1e-4])
