"""Your own series: do the generated ones have the true climate, to within sampling noise?"""

import numpy as np
from scipy.signal import lfilter

from regimebench.metrics import compare_climate

rng = np.random.default_rng(0)


def oscillator(runs, damping):
    """Stands in for your data, `[run, time]`."""
    kicks = rng.standard_normal((runs, 1200))
    return lfilter([1], [1, -2 * (1 - damping) * np.cos(0.3), (1 - damping) ** 2], kicks)[:, 200:]


truth = oscillator(runs=48, damping=0.05)
print("The right damping", compare_climate(oscillator(32, damping=0.05), truth), sep="\n")
print("Too much damping", compare_climate(oscillator(32, damping=0.10), truth), sep="\n")
