"""Whether generated series have the long-run statistics of true ones.

Series are `[time]`, `[run, time]` or `[run, time, channel]`, and may have masked gaps. Generated
and true ones may differ in number and length. Each channel is measured alone, and with several the
result gains a last axis, `[channel]`.
"""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError
from regimebench.metrics.channels import PerChannel, by_channel, each_channel
from regimebench.metrics.distances import pooled_wasserstein
from regimebench.metrics.inputs import in_safe_units, lanes, observed
from regimebench.metrics.pooling import EVERY, Choice, Correlations, Spectra

if TYPE_CHECKING:
    import pandas as pd

CLIMATE_METRICS = ("acf_mismatch", "acf2_mismatch", "distribution_distance", "spectrum_distance")

_DRAWS = 100


def _pair(generated: ArrayLike, truth: ArrayLike, length: int) -> dict[str, Array]:
    return {
        "generated": lanes("generated", generated, length),
        "truth": lanes("truth", truth, length),
    }


def autocorrelation(series: ArrayLike, lags: int = 100) -> Array:
    """The autocorrelation at lags 0 to `lags`, with the mean and variance pooled over the runs.

    Products are averaged over the pairs available at each lag. A constant series gives NaN.

    Returns:
        `[lags + 1]`, or `[lags + 1, channel]`.
    """
    values = lanes("series", series, lags + 1)
    return np.asarray(
        by_channel(lambda channel: Correlations(channel, lags).pooled(), series=values)
    )


def _rms(difference: Array) -> float:
    return float(np.sqrt(np.mean(difference**2)))


def _mismatch(ours: Array, true: Array, lags: int) -> float:
    return _rms((Correlations(ours, lags).pooled() - Correlations(true, lags).pooled())[1:])


def autocorrelation_mismatch(generated: ArrayLike, truth: ArrayLike, lags: int = 100) -> PerChannel:
    """The RMS difference between the two autocorrelations over lags 1…`lags`."""
    return by_channel(partial(_mismatch, lags=lags), **_pair(generated, truth, lags + 1))


def _spread(truth: Array) -> float:
    known = observed(truth)
    if np.ptp(known) == 0:
        raise UsageError("truth is constant, so it has no climate to compare with.")
    return float(known.std())


def decibels(series: Array, segment: int) -> Array:
    """The Welch spectrum of `series [run, time]`, without frequency 0."""
    return Spectra(series, segment).decibels()


def _spectrum_distance(ours: Array, true: Array, segment: int) -> float:
    true, ours = in_safe_units(true, ours)
    scale = _spread(true)
    return _rms(decibels(ours / scale, segment) - decibels(true / scale, segment))


def spectrum_distance(generated: ArrayLike, truth: ArrayLike, segment: int = 128) -> PerChannel:
    """The RMS difference of the Welch spectra in dB, without frequency 0.

    Both series are divided by the true standard deviation, and 1e-12 is added to both spectra.
    """
    distance = partial(_spectrum_distance, segment=segment)
    return by_channel(distance, **_pair(generated, truth, segment))


def resampled_errors(
    ours: Array,
    true: Array,
    choices: Iterable[tuple[Choice, Choice]],
    lags: int = 100,
    segment: int = 128,
) -> list[dict[str, float]]:
    """`climate_errors` between each pair of choices of the checked runs `[run, time]`.

    Every run is transformed once, however many choices it is in.
    """
    true, ours = in_safe_units(true, ours)
    correlations = [[Correlations(side**k, lags) for side in (ours, true)] for k in (1, 2)]
    our_spectra, true_spectra = Spectra(ours, segment), Spectra(true, segment)

    def errors(rows: Choice, true_rows: Choice) -> dict[str, float]:
        values = [_rms((a.pooled(rows) - b.pooled(true_rows))[1:]) for a, b in correlations]
        scale = _spread(chosen := true[true_rows])
        values.append(pooled_wasserstein(ours[rows], chosen) / scale)
        gap = our_spectra.decibels(rows, scale) - true_spectra.decibels(true_rows, scale)
        return dict(zip(CLIMATE_METRICS, [*values, _rms(gap)], strict=True))

    return [errors(*pair) for pair in choices]


def _errors(ours: Array, true: Array, lags: int, segment: int) -> dict[str, float]:
    return resampled_errors(ours, true, [(EVERY, EVERY)], lags, segment)[0]


def climate_errors(
    generated: ArrayLike, truth: ArrayLike, lags: int = 100, segment: int = 128
) -> dict[str, PerChannel]:
    """The four climate metrics by name.

    They are the autocorrelation mismatch of the series and of its square, the Wasserstein distance
    between the values in true standard deviations, and the spectrum distance.
    """
    errors = partial(_errors, lags=lags, segment=segment)
    return dict(by_channel(errors, **_pair(generated, truth, max(lags + 1, segment))))


def _floor(
    true: Array, size: int, length: int, rng: Generator, lags: int, segment: int, draws: int
) -> dict[str, float]:
    """The floor for `size` generated values in runs of `length` steps."""
    true = true[~np.isnan(true).all(axis=1)]
    if len(true) < 8:
        raise UsageError(
            f"A noise floor needs at least 8 true runs; got {len(true)}. Cut a long series into "
            "pieces much longer than its correlation time, as in series.reshape(16, -1)."
        )
    # Each run is cut from its first value on, so that a leading gap leaves no piece empty.
    length = min(length, true.shape[1])
    firsts = np.minimum(np.isnan(true).argmin(axis=1), true.shape[1] - length)
    pieces = sliding_window_view(true, length, axis=1)[np.arange(len(true)), firsts]
    count = max(1, round(size / (observed(pieces).size / len(pieces))))
    runs = len(true)
    choices = ((rng.choice(runs, count), rng.choice(runs, runs)) for _ in range(draws))
    errors = resampled_errors(pieces, true, choices, lags, segment)
    return {name: float(np.quantile([e[name] for e in errors], 0.95)) for name in CLIMATE_METRICS}


def climate_floor(
    truth: ArrayLike,
    generated_shape: tuple[int, ...],
    rng: Generator,
    lags: int = 100,
    segment: int = 128,
    draws: int = _DRAWS,
) -> dict[str, PerChannel]:
    """The 95th percentile of each climate error for a perfect model, from the true runs alone.

    Each draw compares two bootstrap samples of the true runs: one the size of the truth, one with
    as many values as `generated_shape`, `[run, time]` or `[run, time, channel]`. The runs must be
    independent.
    """
    shortest = max(lags + 1, segment)
    true = lanes("truth", truth, shortest)
    if len(generated_shape) < 2 or generated_shape[1] < shortest:
        raise UsageError(
            f"generated_shape is {generated_shape}; expected (run, time), with at least "
            f"{shortest} steps."
        )
    runs, length = generated_shape[:2]

    def floor(channel: Array) -> dict[str, float]:
        return _floor(channel, runs * length, length, rng, lags, segment, draws)

    return dict(by_channel(floor, truth=true))


def compare_climate(
    generated: ArrayLike, truth: ArrayLike, lags: int = 100, segment: int = 128, seed: int = 0
) -> "pd.DataFrame":
    """A table of the climate errors: `value`, `noise_floor` and `within_noise`.

    Its index is the metric, or for several channels the channel and the metric.
    """
    import pandas as pd

    def compare(ours: Array, true: Array) -> pd.DataFrame:
        values, rng = _errors(ours, true, lags, segment), np.random.default_rng(seed)
        floor = _floor(true, observed(ours).size, ours.shape[1], rng, lags, segment, _DRAWS)
        table = pd.DataFrame({"value": values, "noise_floor": floor})
        return table.assign(within_noise=table["value"] <= table["noise_floor"])

    tables = each_channel(compare, **_pair(generated, truth, max(lags + 1, segment)))
    if len(tables) == 1:
        return tables[0]
    return pd.concat(dict(enumerate(tables)), names=["channel", "metric"])
