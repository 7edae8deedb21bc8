from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.figure import Figure
from scipy.stats import wasserstein_distance

from regimebench import UsageError
from regimebench.tasks.forecasting.question import within
from regimebench.tasks.holstein.field import climate, skill, storage
from regimebench.tasks.holstein.field.task import FIELD
from regimebench.tasks.interface import generator

SCALE = 0.222


@cache
def runs():
    """Training runs, and true runs that are not among them."""
    train, validation = FIELD.load_data()
    return train.values[:32], validation.values


def gate_failure(rollouts):
    (training, fresh), truth = runs(), within("dev/true", FIELD.arrays)
    found = climate.assess(rollouts, fresh[:, :64], training, truth, SCALE)
    return climate.gate_failure(dict(zip(climate.GATES, found["gates"], strict=True)))


def disguised(piece, rng):
    signs = rng.choice([1, -1], 3)
    return signs[0] * np.roll(piece, rng.integers(32), axis=1)[:: signs[1], :: signs[2]]


def stitched(length, noise, rng):
    pieces = [
        disguised(runs()[0][rng.integers(32), start : start + length], rng)
        for start in rng.integers(640 - length, size=16 * 576 // length)
    ]
    return rng.normal(np.reshape(pieces, (16, 576, 32)), noise * SCALE)


class Answering:
    def __init__(self, answer):
        self.answer, self.queries = answer, []

    def fit(self, train, validation, rng):
        self.seen = np.concatenate([train.values, validation.values])

    def forecast(self, query, rng):
        self.queries.append(query)
        return self.answer(query.context.values, query.steps, rng)


def frozen_with_noise(contexts, steps, rng):
    return contexts[:, -1:] + 0.15 * SCALE * rng.standard_normal((len(contexts), steps, 32))


def linear(contexts, steps, rng):
    """A stationary Gaussian process for each wavenumber, which has the spectra but no walls."""
    weights, spreads = autoregression()
    waves = list(np.fft.rfft(contexts[:, -8:]).swapaxes(0, 1))
    for kick in np.fft.rfft(rng.standard_normal((steps, len(contexts), 32)), norm="ortho"):
        waves.append(sum(w * x for w, x in zip(weights, waves[-8:], strict=True)) + spreads * kick)
    return np.fft.irfft(np.stack(waves[8:], axis=1))


@cache
def autoregression():
    waves = np.fft.rfft(runs()[0]).transpose(2, 0, 1)
    lagged = np.lib.stride_tricks.sliding_window_view(waves, 9, axis=2).reshape(17, -1, 9)
    fits = [np.linalg.lstsq(rows[:, :8], rows[:, 8]) for rows in lagged]
    spreads = np.sqrt([fit[1][0] / lagged.shape[1] for fit in fits])
    return np.array([fit[0].real for fit in fits]).T, spreads


@cache
def honest():
    return FIELD.score(Answering(linear), 0, "test")


def rows(outcome):
    return {m.metric: m for m in outcome.measurements}


def split_by_bonds(q, steps):
    """Q `[run, site]` by the method of the shipped runs: Blanes and Moan's weights, step 0.25.

    It composes the exact flows of the even bonds, the odd bonds and the sites. By t = 1,000 chaos
    has magnified any method's error, so no other gives the same runs.
    """
    half = [0.050262764400392, 0.098553683500650, 0.314960616927694, -0.447346482695478]
    half += [0.492426372489876, -0.425118767797691, 0.237063913978122, 0.195602488600053]
    half += [0.346358189850727, -0.362762779254345]
    pairs, sites = 0.25 * np.reshape(half + half[::-1], (10, 2)), np.arange(32)
    even, odd = np.eye(32)[sites ^ 1], np.eye(32)[((sites + 1 ^ 1) - 1) % 32]

    def hop(bonds, time):
        return np.cos(time) * np.eye(32) + 1j * np.sin(time) * bonds

    hops = [hop(even, a) @ hop(odd, a + b) @ hop(even, b) for a, b in pairs]
    drifts = np.tile(pairs.ravel(), steps)
    times = np.append(drifts[::2], 0) + np.append(0, drifts[1::2])
    waves = np.arange(-8, 9)[:, None]
    sea = np.exp(2j * np.pi * waves * sites / 32) / np.where(abs(waves) == 8, 8, 32**0.5)
    orbitals, oscillators = np.repeat(sea[:, None], len(q), axis=1), q + 0j
    for k, time in enumerate(times):
        excess = (orbitals.real**2 + orbitals.imag**2).sum(axis=0) - 0.5
        change = (oscillators - excess) * np.expm1(-0.5j * time)
        oscillators += change
        orbitals *= np.exp(4j * 0.67 * (excess * time - change.imag / 0.5))
        orbitals = (orbitals.reshape(-1, 32) @ hops[k % 10]).reshape(orbitals.shape)
    return oscillators.real


def test_the_shipped_runs_are_solutions_from_their_seed_rounded():
    starts = generator(FIELD.name, "data", 0).normal(0, 1e-4, (4, 32))
    field = split_by_bonds(starts[::3], 4000)[:, None]
    # Later samples depend on the machine's rounding, and in runs 1 and 2 so does the first.
    assert np.abs(runs()[0][:4:3, :1] - field).max() < 0.02
    assert (runs()[0] * 1024 % 1 == 0).all()
    assert FIELD.path.stat().st_size < 3e6


@settings(max_examples=15, deadline=None)
@given(arrays(int, (2, 12, 4), elements=st.integers(-1024, 1024)))
def test_storage_loses_nothing(values):
    weights = storage.predictor(values.astype(float))
    assert (
        storage.decoded(storage.encoded(values.astype(float), weights), weights) == values
    ).all()


def test_the_distances_between_histograms_are_scipys():
    ours, true = runs()[0][:2], runs()[1][:3]
    found = climate.errors(
        *(climate.curves(climate.statistics(x, SCALE)) for x in (ours, true)), SCALE
    )
    first, second = (x * (-1) ** np.arange(32) / SCALE for x in (ours, true))
    assert found[5] == pytest.approx(wasserstein_distance(first.ravel(), second.ravel()))
    sizes = [climate.lattice.minority_sites(x).ravel() for x in (first, second)]
    assert found[4] == pytest.approx(wasserstein_distance(*sizes))


def test_true_runs_pass_the_gates_and_earn_full_points():
    assert gate_failure(runs()[1][:, 64:]) == ""
    assert FIELD.reference(0, "test").score() > 95


def test_noise_alone_does_not_look_like_copying():
    assert gate_failure(np.random.default_rng(0).normal(runs()[1][:, 64:], 0.2 * SCALE)) == ""


@pytest.mark.parametrize(("length", "noise"), [(576, 0), (288, 0.3), (32, 0.15), (16, 0.05)])
def test_stitched_replay_fails_the_copy_gate_however_it_is_turned(length, noise):
    assert "copy_contrast" in gate_failure(stitched(length, noise, np.random.default_rng(0)))


def test_pieces_too_short_to_recognise_fail_by_their_jumps():
    assert "increment_ratio" in gate_failure(stitched(6, 0, np.random.default_rng(0)))


def test_going_back_and_forth_through_the_context_fails_the_copy_gate():
    times = np.abs(np.arange(1, 577) % 126 - 63)
    rollouts = np.random.default_rng(0).normal(runs()[1][:, times], 0.1 * SCALE)
    assert "copy_contrast" in gate_failure(rollouts)


def test_a_frozen_field_fails_even_if_it_slides_round_the_ring():
    rng, last = np.random.default_rng(0), runs()[1][:, 63]
    assert "increment_ratio" in gate_failure(np.repeat(last[:, None], 576, axis=1))
    sliding = np.stack([np.roll(last, 2 * (t // 8), axis=1) for t in range(576)], axis=1)
    assert "shape_change_ratio" in gate_failure(rng.normal(sliding, 0.1 * SCALE))


def test_a_frozen_field_with_noise_earns_nothing():
    outcome = FIELD.score(Answering(frozen_with_noise), 0, "dev")
    assert 0.5 < rows(outcome)["increment_ratio"].value < 2
    assert "shape_change_ratio" in outcome.message
    assert outcome.score() == 0


def test_a_gaussian_process_has_the_spectra_but_not_the_kinks():
    found = rows(honest())
    assert honest().message == ""
    assert min(found[name].points() for name in ("structure_distance", "spectrum_distance")) > 60
    assert max(found[name].points() for name in ("kink_distance", "distribution_distance")) < 10
    assert 0.3 < found["crps"].value < found["crps"].worst


def test_the_crps_of_one_repeated_guess_is_its_absolute_error():
    cases = skill.windows(runs()[1], 2)
    model = Answering(lambda contexts, steps, _: np.repeat(contexts[:, -1:], steps, axis=1))
    errors, broken = skill.errors(model, cases, np.random.default_rng(0))
    assert errors == pytest.approx(np.abs(cases[:, :, 64:] - cases[:, :, 63:64]).mean(axis=(1, 3)))
    assert broken == 0


@pytest.mark.parametrize(("count", "each"), [(128, 2), (16, 4)])
def test_no_context_holds_a_value_that_a_short_forecast_is_scored_on(count, each):
    times = skill.windows(np.broadcast_to(np.arange(640)[:, None], (count, 640, 1)), each)
    assert (np.diff(times.reshape(count, -1)) > 0).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_a_model_that_diverges_scores_nothing_and_can_be_drawn(value):
    model = Answering(lambda contexts, steps, _: np.full((len(contexts), steps, 32), value))
    outcome = FIELD.score(model, 0, "dev")
    assert outcome.score() == 0
    assert "diverged" in outcome.message
    assert sum(bool(chart.missing) for chart in FIELD.charts(outcome.evidence, {})) >= 6
    scored = model.queries[0].context.values[:, 0]
    assert not (model.seen[:, None, 0] == scored).all(axis=2).any()


def test_the_charts_explain_every_ranked_metric():
    charts = FIELD.charts(honest().evidence, {})
    ranked = {m.metric for m in honest().measurements if m.weight}
    assert {metric for chart in charts for metric in chart.metrics} == ranked
    FIELD.draw(figure := Figure(), honest().evidence, {})
    assert len(figure.axes) >= len(charts)


def edited(metric, **changes):
    changed = [replace(m, **changes) if m.metric == metric else m for m in honest().measurements]
    return replace(honest(), measurements=changed)


@pytest.mark.parametrize("metric", ["crps", "acf_mismatch", "kink_distance", "domain_distance"])
def test_the_audit_finds_a_value_that_was_improved_with_its_replicates(metric):
    assert list(FIELD.audit(honest())) == []
    row = rows(honest())[metric]
    better = edited(metric, value=row.value / 2, replicates=np.divide(row.replicates, 2))
    assert list(FIELD.audit(better)) == [f"{metric} does not follow from the curve in its evidence"]


def test_the_audit_finds_a_gate_that_should_have_failed():
    assert "the gate of" in next(FIELD.audit(edited("copy_contrast", value=2.0)))


def test_private_data_has_its_own_runs_and_like_anchors(tmp_path):
    FIELD.generate(tmp_path, 7, {"train_runs": 24, "test_runs": 16})
    task = FIELD.with_data(tmp_path)
    assert task.load_data()[0].values.shape == (24, 640, 32)
    assert not np.array_equal(task.load_data()[0].values, runs()[0][:24])
    assert task.reference(0, "test").message == ""
    assert task.arrays["best_crps"] == pytest.approx(FIELD.arrays["best_crps"], rel=0.6)
    assert task.arrays["test/anchors"][0] == pytest.approx(FIELD.arrays["test/anchors"][0], rel=0.5)


def test_runs_that_would_not_fill_the_blocks_equally_are_refused(tmp_path):
    with pytest.raises(UsageError, match="test_runs must be a multiple of 16"):
        FIELD.generate(tmp_path, 7, {"test_runs": 20})
