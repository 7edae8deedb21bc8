import numpy as np
import pytest

from regimebench import Samples, System, load_data
from regimebench.baselines import (
    ArclengthEinn,
    Einn,
    GaussianProcess,
    NeuralSurrogate,
    SeparableSurrogate,
)


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("index", range(3))
def test_einn_finds_the_papers_folds_within_a_millionth_of_the_range(reference, index):
    problem = reference("equilibrium")["problems"][index]
    found = Einn().find_thresholds(load_data("equilibrium-paper")[problem["name"]], rng())
    tolerance = 1e-6 * np.ptp(problem["parameter_range"])
    assert [(point.kind, point.parameter) for point in found.thresholds] == [
        ("fold", pytest.approx(float(point["parameter"]), abs=tolerance))
        for point in problem["special_points"]
    ]
    (branch,) = found.branches
    assert (branch.stable[0], branch.stable[-1], np.diff(branch.stable).sum()) == (True, True, 2)


def test_einn_picks_a_usable_lead_and_finds_a_hopf_point():
    """The Brusselator's x is the same on the whole branch, so only y will do."""
    equations = {"x": "1.3 - (b + 1)*x + x**2*y", "y": "b*x - x**2*y"}
    system = System.from_equations(equations, "b", (0.5, 5), {"x": (0, 3), "y": (0, 5)})
    (point,) = Einn(iterations=60).find_thresholds(system, rng()).thresholds
    assert (point.kind, point.parameter) == ("hopf", pytest.approx(1 + 1.3**2, abs=1e-6))


def test_einn_reports_nothing_where_there_is_no_equilibrium():
    system = System.from_equations({"u": "1 + (r - sin(9*u))**2"}, "r", (-2, 2), {"u": (0, 1)})
    diagram = Einn(iterations=40).find_thresholds(system, rng())
    assert (diagram.thresholds, diagram.branches) == ([], [])


@pytest.mark.parametrize("name", ["gray_scott_isola", "enzyme_two_cell", "mumby", "bykov"])
def test_the_arclength_einn_follows_branches_that_are_no_graphs(reference, name):
    (problem,) = (p for p in reference("equilibrium")["problems"] if p["name"] == name)
    found = ArclengthEinn().find_thresholds(load_data("equilibrium-catalogue")[name], rng())
    tolerance = 1e-6 * np.ptp(problem["parameter_range"])
    expected = sorted((float(p["parameter"]), p["kind"]) for p in problem["special_points"])
    assert [(point.parameter, point.kind) for point in found.thresholds] == [
        (pytest.approx(parameter, abs=tolerance), kind) for parameter, kind in expected
    ]


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        ("0.25 - u**2 - r**2", [("fold", -0.5), ("fold", 0.5)]),
        ("(r - 0.1)*u - u**3", [("branch_point", 0.1)]),
        ("1 + r**2", []),
    ],
)
def test_the_arclength_einn_tells_an_isola_from_a_pitchfork_and_from_nothing(equation, expected):
    system = System.from_equations({"u": equation}, "r", (-1, 1), {"u": (-1, 1)})
    found = ArclengthEinn().find_thresholds(system, rng()).thresholds
    assert [(point.kind, point.parameter) for point in found] == [
        (kind, pytest.approx(parameter, abs=1e-5)) for kind, parameter in expected
    ]


def test_a_loose_tolerance_leaves_the_arcs_one_branch():
    system = System.from_equations({"u": "r + u - u**3"}, "r", (-1, 1), {"u": (-2, 2)})
    diagram = ArclengthEinn(tolerance=1e-2).find_thresholds(system, rng())
    folds = [point.parameter for point in diagram.thresholds]
    assert folds == pytest.approx([-2 / 27**0.5, 2 / 27**0.5], abs=1e-2)
    assert len(diagram.branches) == 1


def test_the_separable_fit_has_the_values_and_the_slopes_of_a_rate_law():
    equations = {"u": "r*u*(1 - v)", "v": "exp(u)*v - r/(1 + u)"}
    system = System.from_equations(equations, "r", (0, 1), {"u": (0, 1), "v": (0, 1)})
    z, fresh = rng().random((2, 80, 3))
    samples = Samples(z[:, :2], z[:, 2], system.residual(z[:, :2], z[:, 2]), 0.0)
    fitted = SeparableSurrogate().surrogate(samples, rng())
    for name in ("residual", "jacobian", "parameter_derivative"):
        ours, true = (getattr(each, name)(fresh[:, :2], fresh[:, 2]) for each in (fitted, system))
        assert np.median(np.abs(ours - true)) < 1e-3


def test_the_papers_recipe_learns_a_parabola():
    system = System.from_equations(
        {"u": "r - u**2"}, "r", (-1, 1), {"u": (-1, 1)}, lead="u", lead_interval=(-0.9, 0.9)
    )
    model = Einn(**Einn.recipes["paper"], iterations=3000, nodes=16)
    (fold,) = model.find_thresholds(system, rng()).thresholds
    assert fold.parameter == pytest.approx(0, abs=5e-3)


@pytest.mark.parametrize("model", [GaussianProcess(), NeuralSurrogate(), SeparableSurrogate()])
def test_a_fits_slopes_are_those_of_its_values_at_any_batch_of_points(model):
    z = [5, -2, 0] + rng().random((40, 3)) * [2, 0.5, 30]
    u, v, r = z.T
    values = np.column_stack([np.sin(u) * v + r / 30, 100 * (u - v * v)])
    fit = model.surrogate(Samples(z[:, :2], r, values, 0.1), rng())
    state, parameter = z[:6, :2].reshape(2, 3, 2), r[:6].reshape(2, 3)
    slopes = [*np.moveaxis(fit.jacobian(state, parameter), -1, 0)]
    slopes.append(fit.parameter_derivative(state, parameter))
    for slope, step in zip(slopes, 1e-4 * np.eye(3), strict=True):
        ahead, behind = (fit.residual(state + s[:2], parameter + s[2]) for s in (step, -step))
        assert slope == pytest.approx((ahead - behind) / 2e-4, rel=1e-4, abs=1e-4)
    assert fit.jacobian(z[:0, :2], r[:0]).shape == (0, 2, 2)
    # Neither an answer nor a point that the caller changes in place may reach a later answer.
    expected = fit.residual(state, parameter)[:, 1].copy()
    point = state[0, 0].copy()
    fit.residual(point, r[1])[:] = 0
    assert fit.residual(point, r[1]).all()
    point[:] = state[0, 1]
    assert fit.residual(point, r[1]) == pytest.approx(expected[0])


@pytest.mark.parametrize(("count", "noise", "tolerance"), [(64, 0.0, 1e-3), (256, 0.01, 1e-2)])
@pytest.mark.parametrize(
    "model",
    [GaussianProcess(), NeuralSurrogate(members=2), SeparableSurrogate(), Einn(iterations=40)],
)
def test_it_learns_the_folds_of_a_cubic_from_samples(model, count, noise, tolerance):
    u, r = rng().random((2, count))
    x = 3 * (u - 0.5)
    values = 2 * (r - 0.5) + x - x**3 + rng().normal(0, noise, count)
    diagram = model.infer_thresholds(Samples(u[:, None], r, values[:, None], noise), rng())
    found = sorted(point.parameter for point in diagram.thresholds)
    assert found == pytest.approx([0.5 - 27**-0.5, 0.5 + 27**-0.5], abs=tolerance)
