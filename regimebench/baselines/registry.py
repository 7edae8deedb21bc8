"""The table of baselines."""

from typing import NamedTuple


class Baseline(NamedTuple):
    """An entry in the table below. The baseline `a-b` is the class `AB`.

    Attributes:
        needs: The extra that it takes, which is named after the module that it installs.
        version: With its name and settings, what identifies it. Raise it when its answers change.
    """

    summary: str
    needs: str = ""
    version: int = 1


BASELINES = {
    "reservoir": Baseline("Parameter-aware echo state network (paper)", version=2),
    "einn": Baseline("Equilibrium-informed neural network (paper)", version=3),
    "transformer": Baseline("Self-attention over a window (paper)", needs="torch", version=2),
    "lstm": Baseline("Long short-term memory network", needs="torch", version=2),
    "lstm-ensemble": Baseline("Three briefly trained LSTMs, averaged", needs="torch", version=2),
    "causal-transformer": Baseline("Decoder with cached keys and values", needs="torch", version=2),
    "convolutional": Baseline("The same local network at every site of a ring", needs="torch"),
    "latent-map": Baseline(
        "A simple map in learned coordinates, fitted through the noise", version=2
    ),
    "polynomial": Baseline("Next-generation reservoir: a polynomial of delays", version=2),
    "sparse-rational": Baseline("Sparse rational equations, fitted through the noise", version=2),
    "delay-network": Baseline("A small network on past values, trained to second order", version=2),
    "sindy": Baseline("Sparse polynomial equations, through PySINDy", needs="pysindy", version=2),
    "chronos-bolt-tiny": Baseline("A small pretrained forecaster, zero-shot", needs="chronos"),
    "chronos-2": Baseline("A multivariate pretrained forecaster, zero-shot", needs="chronos"),
    "autoregression": Baseline("Linear in the past values", version=2),
    "parroting": Baseline("Continues from the context's best earlier match"),
    "persistence": Baseline("Repeats the last value"),
    "arclength-einn": Baseline("A chain of EINNs along each branch", version=3),
    "continuation": Baseline("Multi-start pseudo-arclength continuation", version=3),
    "gaussian-process": Baseline(
        "Continuation on a Gaussian-process fit of the samples", version=3
    ),
    "neural-surrogate": Baseline("Continuation on a neural fit of the samples", version=3),
    "separable-surrogate": Baseline("Continuation on a fit by sums of products", version=3),
}
# Those that make a first table in a minute or two, by the first method that a task calls.
QUICK = {
    "fit": ("persistence", "parroting", "autoregression", "polynomial", "reservoir"),
    "find_thresholds": ("continuation", "einn"),
    "infer_thresholds": ("gaussian-process",),
}


def class_name(name: str) -> str:
    """What `regimebench.baselines` calls a baseline's class."""
    return name.title().replace("-", "")
