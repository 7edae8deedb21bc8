import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.polynomial.chebyshev import chebvander
from scipy.signal import lfilter

from regimebench import Query, Trajectories, UsageError, load_data
from regimebench.baselines import Autoregression, Parroting, Persistence, Polynomial, Reservoir
from regimebench.baselines.numerics.encoding import distinct
from regimebench.baselines.numerics.monomials import chebyshev
from regimebench.baselines.numerics.readout import Regression, RidgePath
from regimebench.baselines.numerics.recurrence import Recurrence

PAPER = Reservoir.recipes["paper"]
SCALAR_MAP = Polynomial.presets["logistic-*"]


def plain(values):
    return Trajectories(values, np.empty((*values.shape[:2], 0)))


def forecast(model, context, parameters, sample=False):
    return model.forecast(Query(context, parameters, sample), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [(Reservoir(**PAPER), 2e-3), (Polynomial(**SCALAR_MAP), 1e-11), (Polynomial(), 1e-11)],
)
def test_it_learns_the_logistic_map_and_extrapolates_in_the_parameter(model, tolerance):
    train, validation = load_data("logistic-clean")
    model.fit(train, validation, np.random.default_rng(0))
    mu = np.linspace(3.95, 3.85, 300)[None, :, None].repeat(4, axis=0)
    x = forecast(model, validation, mu)
    assert np.abs(x[:, 1:] - mu[:, 1:] * x[:, :-1] * (1 - x[:, :-1]))[:, 20:].max() < tolerance


def test_the_polynomial_chooses_a_quadratic_for_the_logistic_map():
    model = Polynomial(**SCALAR_MAP)
    model.fit(*load_data("logistic-clean"), np.random.default_rng(0))
    assert np.count_nonzero(model._readout.weights) == 6


@pytest.mark.parametrize(
    "model",
    [
        Autoregression(),
        Polynomial(window=4, delays=2, max_degree=2),
        Reservoir(**Reservoir.presets["holstein-[qt]*"] | {"units": 40, "spectral_radius": 0.5}),
    ],
)
def test_it_learns_the_mean_and_the_noise_of_a_known_two_channel_process(model):
    kicks = np.random.default_rng(1).normal(0, [0.1, 0.3], (400, 200, 2))
    x = 5 + lfilter([1], [1, -1.6, 0.8], kicks, axis=1)
    model.fit(plain(x[:100]), plain(x[100:120]), np.random.default_rng(0))
    exact = 5 + 1.6 * (x[:, -1] - 5) - 0.8 * (x[:, -2] - 5)
    guess, sample = (
        forecast(model, plain(x), np.empty((400, 1, 0)), s)[:, 0] for s in (False, True)
    )
    assert (np.std(guess - exact, axis=0) < [0.02, 0.06]).all()
    assert np.std(sample - guess, axis=0) == pytest.approx([0.1, 0.3], rel=0.12)


def test_parroting_continues_a_periodic_series_and_persistence_holds_it():
    x = np.resize(np.random.default_rng(0).random(17), 300)[None, :, None]
    context, steps = plain(x[:, :100]), np.empty((1, 200, 0))
    parroting = Parroting()
    parroting.fit(context, context, np.random.default_rng(0))
    assert np.array_equal(forecast(parroting, context, steps), x[:, 100:])
    assert (forecast(Persistence(), context, steps) == x[0, 99]).all()


@given(arrays(float, (18, 1), elements=st.floats(-25, 25) | st.floats()), st.floats(0, 1))
def test_the_fused_update_is_the_leaky_tanh(inputs, rate):
    state = np.full((18, 34), 0.5)
    with np.errstate(invalid="ignore"):
        units = Recurrence(np.zeros((33, 33)), np.ones((1, 33)), rate).advance(state, inputs)
    expected = (1 - rate) / 2 + rate * np.tanh(inputs)
    np.testing.assert_allclose(units, expected.repeat(33, axis=1), 0, 1e-15)
    np.testing.assert_array_equal(state[:, 33:], inputs)


@given(st.integers(1, 70), st.integers(0, 12), st.integers(0, 999))
def test_links_on_few_diagonals_or_on_many_act_as_their_matrix(units, diagonals, seed):
    rng, expected = np.random.default_rng(seed), np.zeros((3, units))
    links = np.zeros((units, units))
    for shift in rng.integers(units, size=diagonals):
        links += np.roll(np.diag(rng.uniform(-0.5, 0.5, units)), shift, axis=1)
    drive = rng.standard_normal((3, units))
    recurrence = Recurrence(links, drive, 0.7)
    state = recurrence.at_rest(3)
    for inputs in rng.standard_normal((4, 3, 2)):
        expected = 0.3 * expected + 0.7 * np.tanh(
            expected @ links.T + inputs @ drive[:2] + drive[2]
        )
        np.testing.assert_allclose(recurrence.advance(state, inputs), expected, 0, 1e-13)


def test_a_repeated_context_is_read_once_and_each_row_keeps_its_own_forecast():
    rng, rows = np.random.default_rng(0), [2, 0, 2, 1, 0]
    values, parameters = rng.random((2, 3, 60, 1))
    values[1] = values[0]
    data, future = Trajectories(values, parameters), rng.random((5, 4, 1))
    repeated = Trajectories(values[rows], parameters[rows])
    assert distinct(repeated)[1].tolist() == [0, 1, 0, 2, 1]
    model = Reservoir(**PAPER | {"units": 20, "washout": 5, "density": None, "ridge": 1e-3})
    model.fit(data, data, rng)
    alone = [
        forecast(model, Trajectories(values[[row]], parameters[[row]]), future[[k]])[0]
        for k, row in enumerate(rows)
    ]
    assert forecast(model, repeated, future) == pytest.approx(np.array(alone), abs=1e-10)


@pytest.mark.parametrize("degree", [0, 1, 2, 24])
def test_the_chebyshev_terms_are_numpys(degree):
    x = np.linspace(-2.5, 2.5, 101)
    assert chebyshev(x, degree) == pytest.approx(chebvander(x, degree).T, rel=1e-13, abs=1e-13)


@pytest.mark.parametrize(("count", "cuts"), [(90, [2, 50]), (5, [1, 3]), (4000, [3, 3500])])
def test_blockwise_ridge_regression_matches_the_augmented_least_squares(count, cuts):
    x, y = np.split(np.random.default_rng(0).standard_normal((count, 8)), [6], axis=1)
    readout = Regression.of(zip(np.split(x, cuts), np.split(y, cuts), strict=True)).solve(ridge=4)
    expected = np.linalg.lstsq(np.vstack([x, 2 * np.eye(6)]), np.vstack([y, np.zeros((6, 2))]))[0]
    assert readout.weights == pytest.approx(expected)
    assert readout.noise == pytest.approx(np.sqrt(np.mean((x @ expected - y) ** 2, axis=0)))


def test_the_cross_validated_ridge_minimises_the_formula_with_an_explicit_hat_matrix():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((40, 60)) * 0.8 ** np.arange(60)
    y = x @ rng.standard_normal((60, 2)) + 0.3 * rng.standard_normal((40, 2))
    ridges, scores = 10.0 ** np.arange(-12, 3, 0.25), []
    for ridge in ridges:
        hat = np.linalg.solve(x @ x.T + ridge * np.eye(40), x @ x.T)
        freedom = 40 - 1.4 * np.trace(hat)
        scores.append(np.sum((y - hat @ y) ** 2) / freedom**2 if freedom > 0 else np.inf)
    regression = Regression.of([(x[:15], y[:15])]).joined(Regression.of([(x[15:], y[15:])]))
    assert RidgePath(regression).cross_validated(ridges) == ridges[np.argmin(scores)]


@given(st.integers(1, 30), st.none() | st.floats(1e-4, 0.1), st.booleans(), st.integers(0, 999))
def test_a_sparse_reservoir_has_the_radius_asked_for_and_bounded_weights(
    units, density, signed, seed
):
    data = plain(np.sin(np.arange(120.0))[None, :, None])
    model = Reservoir(**PAPER | {"units": units, "density": density, "signed": signed})
    model.fit(data, data, np.random.default_rng(seed))
    links = model._recurrence.links
    assert density or (np.count_nonzero(links, axis=1) == min(units, 8)).all()
    assert np.abs(np.linalg.eigvals(links)).max() == pytest.approx(0.9)
    assert np.abs(links).max() <= 9
    assert np.isfinite(forecast(model, data, np.empty((1, 5, 0)))).all()


def test_a_reservoir_without_links_must_have_radius_zero():
    data = plain(np.sin(np.arange(120.0))[None, :, None])
    Reservoir(units=5, density=0, spectral_radius=0).fit(data, data, np.random.default_rng(0))
    with pytest.raises(UsageError, match="density=0 leaves no links"):
        Reservoir(units=5, density=0).fit(data, data, np.random.default_rng(0))
