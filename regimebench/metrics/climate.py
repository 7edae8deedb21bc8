"""Whether generated series have the long-run statistics of true ones.

Series are `[time]` or `[run, time]`. Generated and true ones may differ in number and length.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError
from regimebench.metrics.distances import wasserstein_distance
from regimebench.metrics.inputs import lanes

if TYPE_CHECKING:
    import pandas as pd

CLIMATE_METRICS = ("acf_mismatch", "acf2_mismatch", "distribution_distance", "spectrum_distance")


def autocorrelation(series: ArrayLike, lags: int = 100) -> Array:
    """A(τ) for τ = 0…lags, with the mean and variance pooled over the runs.

    Products are averaged over the pairs available at each lag. A constant series gives NaN.
    """
    values = lanes("series", series, lags + 1)
    if np.ptp(values) == 0:
        return np.full(lags + 1, np.nan)
    length = values.shape[1]
    size = 128 * math.ceil((length + lags) / 128)
    power = np.sum(np.abs(np.fft.rfft(values - values.mean(), size)) ** 2, axis=0)
    covariance = np.fft.irfft(power, size)[: lags + 1] / (length - np.arange(lags + 1))
    return np.asarray(covariance / covariance[0])


def autocorrelation_mismatch(generated: ArrayLike, truth: ArrayLike, lags: int = 100) -> float:
    """The RMS difference between the two autocorrelations over lags 1…`lags`."""
    difference = autocorrelation(lanes("generated", generated, lags + 1), lags)
    difference -= autocorrelation(lanes("truth", truth, lags + 1), lags)
    return float(np.sqrt(np.mean(difference[1:] ** 2)))


def _spread(truth: Array) -> float:
    if np.ptp(truth) == 0:
        raise UsageError("truth is constant, so it has no climate to compare with.")
    return float(truth.std())


def _decibels(series: Array, segment: int) -> Array:
    """Welch's one-sided density: half-overlapping Hann segments, each less its mean."""
    pieces = sliding_window_view(series, segment, axis=1)[:, :: segment - segment // 2]
    taper = np.hanning(segment + 1)[:-1]
    spectra = np.fft.rfft((pieces - pieces.mean(axis=2, keepdims=True)) * taper)
    density = np.mean(np.abs(spectra) ** 2, axis=(0, 1)) / (taper @ taper)
    density[1 : (segment + 1) // 2] *= 2
    return np.asarray(10 * np.log10(density[1:] + 1e-12))


def spectrum_distance(generated: ArrayLike, truth: ArrayLike, segment: int = 128) -> float:
    """The RMS difference of the Welch spectra in dB, without frequency 0.

    Both series are divided by the true standard deviation, and 1e-12 is added to both spectra.
    """
    ours, true = lanes("generated", generated, segment), lanes("truth", truth, segment)
    scale = _spread(true)
    difference = _decibels(ours / scale, segment) - _decibels(true / scale, segment)
    return float(np.sqrt(np.mean(difference**2)))


def climate_errors(
    generated: ArrayLike, truth: ArrayLike, lags: int = 100, segment: int = 128
) -> dict[str, float]:
    """The four climate metrics by name.

    They are the autocorrelation mismatch of the series and of its square, the Wasserstein distance
    between the values in true standard deviations, and the spectrum distance.
    """
    length = max(lags + 1, segment)
    ours, true = lanes("generated", generated, length), lanes("truth", truth, length)
    values = (
        autocorrelation_mismatch(ours, true, lags),
        autocorrelation_mismatch(ours**2, true**2, lags),
        wasserstein_distance(ours, true) / _spread(true),
        spectrum_distance(ours, true, segment),
    )
    return dict(zip(CLIMATE_METRICS, values, strict=True))


def climate_floor(
    truth: ArrayLike,
    generated_shape: tuple[int, int],
    rng: Generator,
    lags: int = 100,
    segment: int = 128,
    draws: int = 100,
) -> dict[str, float]:
    """The 95th percentile of each climate error for a perfect model, from the true runs alone.

    Each draw compares two bootstrap samples of the true runs: one the size of the truth, one with
    as many values as `generated_shape`, `[run, time]`. The runs must be independent.
    """
    true = lanes("truth", truth, max(lags + 1, segment))
    if len(true) < 8:
        raise UsageError(
            f"A noise floor needs at least 8 true runs; got {len(true)}. Cut a long series into "
            "pieces much longer than its correlation time, as in series.reshape(16, -1)."
        )
    length = min(generated_shape[1], true.shape[1])
    count = round(generated_shape[0] * generated_shape[1] / length)
    errors = [
        climate_errors(
            rng.choice(true[:, :length], count), rng.choice(true, len(true)), lags, segment
        )
        for _ in range(draws)
    ]
    return {name: float(np.quantile([e[name] for e in errors], 0.95)) for name in CLIMATE_METRICS}


def compare_climate(
    generated: ArrayLike, truth: ArrayLike, lags: int = 100, segment: int = 128, seed: int = 0
) -> "pd.DataFrame":
    """A table of the climate errors: `value`, `noise_floor` and `within_noise`, by metric."""
    import pandas as pd

    values = climate_errors(generated, truth, lags, segment)
    runs, length = lanes("generated", generated, 1).shape
    floor = climate_floor(truth, (runs, length), np.random.default_rng(seed), lags, segment)
    table = pd.DataFrame({"value": values, "noise_floor": floor})
    return table.assign(within_noise=table["value"] <= table["noise_floor"])


def copy_score(generated: ArrayLike, training: ArrayLike, window: int = 128) -> float:
    """How closely generated runs replay training data: 1 for a copy, even flipped or reversed.

    Takes `window` increments from the middle of each generated run, finds their best absolute
    correlation with any training window, forwards or backwards, and returns the median.
    """

    def unit(rows: Array) -> np.ndarray:
        centred = rows - rows.mean(axis=1, keepdims=True)
        norms = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        return np.asarray(centred / np.where(norms > 0, norms, 1)[:, None], dtype=np.float32)

    increments = np.diff(lanes("generated", generated, window + 1))
    start = (increments.shape[1] - window) // 2
    probes = unit(increments[:, start : start + window])
    probes = np.concatenate([probes, probes[:, ::-1]])
    best = np.zeros(len(probes))
    for run in np.diff(lanes("training", training, window + 1)):
        windows = sliding_window_view(run, window)
        for first in range(0, len(windows), 2048):
            correlations = unit(windows[first : first + 2048]) @ probes.T
            best = np.maximum(best, np.abs(correlations).max(axis=0))
    return float(np.median(best.reshape(2, -1).max(axis=0)))
