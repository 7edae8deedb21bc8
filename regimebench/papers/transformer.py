"""The Holstein paper's figures 2 to 5, and its ablation of the window."""

import logging
from typing import Any

import numpy as np
from numpy.random import Generator

from regimebench.baselines import Transformer
from regimebench.contract import Array, Query, Trajectories
from regimebench.metrics import autocorrelation, autocorrelation_mismatch
from regimebench.papers import conclusions
from regimebench.papers.conclusions import Conclusion
from regimebench.papers.findings import Findings, Number, Plate, panels
from regimebench.tasks import ask, generator, palette
from regimebench.tasks.holstein import simulate
from regimebench.tasks.holstein.scoring import INTERVAL
from regimebench.tasks.holstein.task import CONTEXT, QUENCH
from regimebench.tasks.questions import scalar_series

_log = logging.getLogger(__name__)

_PRESET: dict[str, Any] = Transformer.presets["holstein-[qt]*"]
_WINDOWS = 41, 201, 401
# The windows are compared by the paper's kind of optimiser.
_ABLATION = {"optimizer": "adamw", "learning_rate": 2e-3, "weight_decay": 0.01}
# The paper's time step, 0.01/Ω, in units of the hopping.
_FINE_INTERVAL = 0.01 / QUENCH.adiabatic
_LAGS = 200
_PAPER_MSE = 1e-6, 1e-5
_STYLES: dict[str, dict[str, Any]] = {
    "exact": {"color": palette.TRUTH, "lw": 2.2},
    "deterministic": {"color": palette.ACCENT, "lw": 1.1, "ls": "--"},
    "sampled": {"color": palette.MODEL, "lw": 1.1},
}


def _forecast(model: Transformer, contexts: Array, steps: int, rng: Generator) -> Array:
    """A sample if the model draws any, and else its best guess."""
    none = np.empty((len(contexts), steps, 0))
    return ask(model, Query(scalar_series(contexts, none[:, 0]), none, True), rng)[..., 0]


def _target_times(runs: Array) -> np.ndarray:
    return np.arange(max(_WINDOWS) + 1, runs.shape[1], 50)


def _one_step(model: Transformer, runs: Array, rng: Generator) -> tuple[Array, Array]:
    """Predictions and targets, at the same times whatever the model's window."""
    times = _target_times(runs)
    contexts = np.concatenate(runs[:, times[:, None] + np.arange(-model.window - 1, 0)])
    return _forecast(model, contexts, 1, rng)[:, 0], runs[:, times].ravel()


def _quenches(rng: Generator) -> tuple[Plate, Number]:
    starts = rng.normal(0, 1e-4, (2, QUENCH.sites))
    runs, figure = simulate(starts, samples=500, keep_field=True), panels(2, 2, sharex=True)
    assert runs.field is not None
    staggered = runs.field * (-1) ** np.arange(QUENCH.sites)
    for k, (left, right) in enumerate(zip(figure.axes[::2], figure.axes[1::2], strict=True)):
        # The mean of two neighbours cancels the uniform part of Q.
        domains = (staggered[k] + np.roll(staggered[k], 1, axis=1)).T / 2
        extent = 0, runs.time[-1], 0, QUENCH.sites
        image = left.imshow(
            domains, "RdBu_r", vmin=-0.5, vmax=0.5, aspect="auto", origin="lower", extent=extent
        )
        figure.colorbar(image, ax=left, label="staggered Q")
        right.plot(runs.time, runs.order_parameter[k], color=palette.INK, lw=1)
        left.set(ylabel="site", xlabel="time" * k)
        right.set(ylabel="Δ", xlabel="time" * k)
    fine = simulate(starts, start=1000, interval=_FINE_INTERVAL, samples=5000).order_parameter
    return Plate(
        "2", figure, "Two quenches: kinks between domains, and the order parameter."
    ), Number(
        "One-step MSE of a straight line through two samples 0.01/Ω apart",
        "",
        float(np.mean(np.diff(fine, 2) ** 2)),
    )


def _scatter(guesses: Array, targets: Array) -> Plate:
    figure = panels(1, 2)
    left, right = figure.axes
    left.axline((0, 0), slope=1, color=palette.TRUTH)
    left.plot(targets, guesses, ".", ms=2, color=palette.MODEL, rasterized=True)
    left.set(xlabel="exact Δ", ylabel="predicted Δ")
    right.hist(guesses - targets, 60, density=True, color=palette.MODEL)
    right.set(xlabel="error", ylabel="density")
    return Plate("3", figure, "One-step predictions on test runs, by the deterministic network.")


def _climate(rollouts: dict[str, Array]) -> list[Plate]:
    series, correlations = panels(2, 2, sharex=True, sharey=True), panels(1, 1)
    correlations.set_figwidth(7)
    for name, runs in rollouts.items():
        for axes, run in zip(series.axes, runs[:, :250], strict=False):
            axes.plot(INTERVAL * np.arange(len(run)), run, label=name, **_STYLES[name])
        curve = autocorrelation(runs, _LAGS)
        correlations.axes[0].plot(
            INTERVAL * np.arange(len(curve)), curve, label=name, **_STYLES[name]
        )
    series.supxlabel("time after the context", fontsize="medium")
    series.supylabel("Δ", fontsize="medium")
    correlations.axes[0].set(xlabel="lag τ", ylabel="A(τ)")
    handles = correlations.axes[0].get_legend_handles_labels()
    for figure in series, correlations:
        figure.legend(*handles, loc="outside upper center", ncols=3, frameon=False)
    return [
        Plate("4", series, "The first four test runs. The paper's rollouts are deterministic."),
        Plate("5", correlations, "The autocorrelation of the rollouts."),
    ]


def _mse(model: Transformer, runs: Array, rng: Generator) -> float:
    return float(np.mean(np.subtract(*_one_step(model, runs, rng)) ** 2))


def _learning_curve(
    model: Transformer, data: tuple[Trajectories, Trajectories], runs: Array, rng: Generator
) -> Array:
    """Fit the model, and take (step, MSE on `runs`) whenever the training loop reports.

    The loop's own validation loss will not do: each window draws other targets for it.
    """
    logger, curve = logging.getLogger("regimebench.baselines.numerics.training"), []

    def measure(record: Any) -> bool:
        curve.append((record.args[0], _mse(model, runs, rng)))
        return True

    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addFilter(measure)
    try:
        model.fit(*data, rng)
    finally:
        logger.removeFilter(measure)
        logger.setLevel(level)
    return np.array(curve)


def ablation(
    data: tuple[Trajectories, Trajectories], runs: Array, rng: Generator, **training: Any
) -> tuple[Plate, list[Number], Conclusion]:
    """Train a network at each window, with the settings `training`, and test it on `runs`."""
    figure, numbers, errors = panels(1, 1), [], {}
    figure.set_figwidth(7)
    (axes,) = figure.axes
    for window, color in zip(_WINDOWS, (palette.MODEL, palette.GREEN, palette.ACCENT), strict=True):
        settings: dict[str, Any] = _PRESET | _ABLATION | training | {"window": window}
        model = Transformer(**settings, deterministic=True)
        curve = _learning_curve(model, data, runs[: len(runs) // 4], rng)
        axes.plot(*curve.T, color=color, label=f"T = {window}")
        error = errors[window] = _mse(model, runs, rng)
        claim = "poor convergence" if window == _WINDOWS[0] else "much better"
        numbers.append(
            Number(f"One-step MSE, T = {window}, {model.steps:,} steps", claim, error, 0)
        )
    persistence = float(np.mean(np.diff(runs)[:, _target_times(runs) - 1] ** 2))
    numbers.append(Number("One-step MSE of repeating the last value", "", persistence))
    axes.set(xlabel="training step", ylabel="one-step MSE")
    axes.legend(frameon=False)
    caption = "The paper's three windows, each tested on the same targets as it trains."
    return Plate("window", figure, caption), numbers, conclusions.windows(errors, persistence)


def reproduce(seed: int, quick: bool) -> Findings:
    """The two networks are the published `transformer` and `transformer[deterministic=true]`."""
    rng, data = generator("transformer paper", seed), QUENCH.load_data()
    runs = QUENCH.arrays["test"][0, : 4 if quick else None]
    rollouts, models = {"exact": runs[:, CONTEXT:]}, {}
    for name in "deterministic", "sampled":
        settings: dict[str, Any] = _PRESET | ({"steps": 60} if quick else {})
        models[name] = Transformer(**settings, deterministic=name == "deterministic")
        models[name].fit(*data, generator(QUENCH.name, seed, "fit"))
        _log.info("rollouts of the %s network", name)
        climate = generator(QUENCH.name, seed, "climate")
        rollouts[name] = _forecast(
            models[name], runs[:, :CONTEXT], runs.shape[1] - CONTEXT, climate
        )
    guesses, targets = _one_step(models["deterministic"], runs, rng)
    quenches, straight_line = _quenches(rng)
    training = {"steps": 60, "batch": 8} if quick else {"steps": 1500, "batch": 32}
    tested = QUENCH.arrays["test"][0, : 16 if quick else None]
    curves, by_window, on_windows = ablation(data, tested, rng, **training)

    error = float(np.mean((guesses - targets) ** 2))
    numbers = [Number("One-step MSE", "1e-6 to 1e-5", error, 0), straight_line]
    drawn = [conclusions.one_step(error, straight_line.ours, _PAPER_MSE), on_windows]
    for name in models:
        ours, true = rollouts[name], rollouts["exact"]
        kept, mismatch = name == "deterministic", autocorrelation_mismatch(ours, true)
        numbers += [
            Number(f"Autocorrelation mismatch, {name}", "excellent agreement" * kept, mismatch, 0),
            Number(f"Standard deviation of Δ, {name}", "faithful" * kept, ours.std(), true.std()),
        ]
        late = np.abs(autocorrelation(ours, _LAGS)[_LAGS // 2 :]).max()
        drawn.append(conclusions.climate(name, mismatch, ours.std() / true.std(), late))
    network = models["deterministic"]
    return Findings(
        "Transformer Learning of Chaotic Collective Dynamics in Many-Body Systems",
        [quenches, _scatter(guesses, targets), *_climate(rollouts), curves],
        numbers + by_window,
        drawn,
        [
            f"Our networks have width {network.width} and window {network.window}, against the "
            "paper's 500 and 201, which need a GPU. The conclusions may not hold at that size.",
            "The sampled rollouts are our addition: each step is drawn from a predicted Gaussian.",
            "The lattice: a ring of 32 sites, with the two Fermi orbitals half filled.",
            "The samples: every 4 units of time from t = 1,000. We train on 256 runs, not on one.",
            "The features that each position is reduced to before flattening: 4.",
            "Our networks also read and predict increments. They train by SOAP at 4×10⁻³, and by "
            "AdamW at 2×10⁻³ in the comparison of windows.",
        ],
    )
