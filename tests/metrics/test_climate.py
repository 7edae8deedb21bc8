import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.signal import lfilter, welch

from regimebench import UsageError, metrics
from regimebench.metrics.climate import resampled_errors


def red_noise(runs, steps, seed, memory=0.8):
    kicks = np.random.default_rng(seed).standard_normal((runs, steps + 100))
    return lfilter([1], [1, -memory], kicks)[:, 100:]


@given(st.integers(1, 4), st.integers(2, 300), st.integers(0, 99))
def test_autocorrelation_matches_the_direct_sum(runs, steps, seed):
    series = red_noise(runs, steps, seed) + 3
    x = series - series.mean()
    direct = [np.mean(x[:, k:] * x[:, : steps - k]) / x.var() for k in range(steps)]
    assert metrics.autocorrelation(series, steps - 1) == pytest.approx(direct, abs=1e-9)


def test_the_mismatch_of_two_red_noises_matches_the_closed_form():
    lags = np.arange(1, 21)
    expected = np.sqrt(np.mean((0.9**lags - 0.5**lags) ** 2))
    a, b = red_noise(200, 2000, 0, 0.9), red_noise(100, 3000, 1, 0.5)
    assert metrics.autocorrelation_mismatch(a, b, 20) == pytest.approx(expected, rel=0.02)


@given(st.integers(3, 500))
@example(128)
def test_the_spectrum_distance_matches_scipys_welch(segment):
    a, b = 1e-6 * red_noise(3, 500, 0), red_noise(5, 700, 1, 0.3)
    ours, true = (
        10 * np.log10(welch(x / b.std(), nperseg=segment)[1].mean(axis=0)[1:] + 1e-12)
        for x in (a, b)
    )
    assert metrics.spectrum_distance(a, b, segment) == pytest.approx(
        np.sqrt(np.mean((ours - true) ** 2)), rel=1e-9
    )


@given(st.floats(-250, 250).map(lambda decade: 10**decade))
def test_climate_errors_and_the_copy_score_do_not_depend_on_the_unit(unit):
    a, b = red_noise(2, 300, 0), red_noise(3, 300, 1)
    assert metrics.climate_errors(unit * a, unit * b) == pytest.approx(metrics.climate_errors(a, b))
    assert metrics.copy_score(unit * a, unit * b) == pytest.approx(metrics.copy_score(a, b))


def test_the_noise_floor_from_the_truth_alone_matches_that_of_fresh_ensembles():
    options = {"lags": 20, "segment": 32}
    fresh = [
        metrics.climate_errors(red_noise(16, 200, k), red_noise(64, 200, 1000 + k), **options)
        for k in range(300)
    ]
    # One true ensemble fixes its floor only to about 20%, so this takes the mean of ten.
    wrong = red_noise(16, 200, 0, memory=0.3)
    tables = [
        metrics.compare_climate(wrong, red_noise(64, 200, k), **options) for k in range(1, 11)
    ]
    for name in tables[0].index:
        floor = np.mean([table.loc[name, "noise_floor"] for table in tables])
        assert floor == pytest.approx(np.quantile([e[name] for e in fresh], 0.95), rel=0.15)
    assert not any(table["within_noise"].any() for table in tables)


def test_a_floor_from_one_run_is_refused():
    with pytest.raises(UsageError, match="at least 8 true runs"):
        metrics.compare_climate(red_noise(1, 999, 0), red_noise(1, 999, 1))


def test_the_copy_score_sees_through_flips_reversal_and_scale():
    training = red_noise(4, 3000, 0)
    assert metrics.copy_score(5 - 2 * training[:, :2500:-1], training) == pytest.approx(1, abs=1e-5)
    assert metrics.copy_score(red_noise(4, 500, 1), training) < 0.5


ROWS = st.lists(st.integers(0, 4), min_size=1, max_size=7).map(np.array)


@given(ROWS, ROWS, st.booleans())
@example(np.arange(1, 5), np.arange(5), False)
def test_resampled_errors_are_those_of_the_chosen_runs_even_beside_a_huge_one(rows, others, gaps):
    a, b = red_noise(5, 90, 0) + np.arange(5)[:, None], red_noise(5, 120, 1, 0.3)
    a[0] = 1e25 * (a[0] + 3)
    if gaps:
        b[np.arange(5), 20 * np.arange(5)] = np.nan
    (found,) = resampled_errors(a, b, [(rows, others)], 10, 16)
    expected = metrics.climate_errors(a[rows], np.ma.masked_invalid(b[others]), 10, 16)
    assert found == pytest.approx(expected, rel=1e-10)
