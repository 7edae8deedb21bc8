"""Holstein trajectories against heyoka's Taylor method, in SIMD batches on both sides."""

import json
from pathlib import Path

import numpy as np
import pytest

from regimebench.systems.holstein.splitting import SHIFT, fermi_sea
from regimebench.tasks.holstein import simulate

hy = pytest.importorskip("heyoka", reason="heyoka is not installed")

REFERENCE = Path(__file__).parents[2] / "tests" / "reference" / "holstein-trajectories.json"
TIMES = 4.0 * np.arange(1483)


def equations(count, sites):
    """The same orbitals as ours, and the same shift of H, which lengthens heyoka's steps too."""

    def variables(name, *shape):
        return np.reshape(hy.make_vars(*(f"{name}{k}" for k in range(np.prod(shape)))), shape)

    x, y = (variables(name, count, sites) for name in "xy")
    q, p = (variables(name, sites) for name in "qp")

    def less_h(z, k, j):
        return hy.sum([z[k, j - 1], z[k, (j + 1) % sites], (4 * 0.67 * q[j] - SHIFT) * z[k, j]])

    density = [hy.sum([z**2 for z in (*x[:, j], *y[:, j])]) for j in range(sites)]
    return [
        *((x[k, j], -less_h(y, k, j)) for k, j in np.ndindex(x.shape)),
        *((y[k, j], less_h(x, k, j)) for k, j in np.ndindex(x.shape)),
        *((q[j], 0.5 * p[j]) for j in range(sites)),
        *((p[j], 0.5 * (density[j] - 0.5 - q[j])) for j in range(sites)),
    ]


@pytest.mark.parametrize("side", ["ours", "peer"])
def test_holstein_heyoka(race, side):
    """Its tolerance is the loosest power of ten that passes, and its batch the fastest.

    Without compact mode these 1,152 equations take minutes to compile.
    """
    case, lanes = json.loads(REFERENCE.read_text())["cases"][0], hy.recommended_simd_size()
    if side == "ours":
        q0 = np.tile(case["Q0"], (8, 1))
        found = race(side, lambda: simulate(q0, samples=len(TIMES), threads=1), 8).order_parameter[
            0
        ]
    else:
        sea = fermi_sea(32)
        start = np.r_[sea.ravel(), 0 * sea.ravel(), case["Q0"], case["P0"]][:, None].repeat(
            lanes, 1
        )
        integrator = hy.taylor_adaptive_batch(
            equations(*sea.shape), start, tol=1e-6, compact_mode=True, fast_math=True
        )

        def peer():
            integrator.set_time(0.0)
            integrator.state[:] = start
            return integrator.propagate_grid(TIMES[:, None].repeat(lanes, 1))[-1]

        orbitals = race(side, peer, lanes, rounds=2)[:, : 2 * sea.size, 0]
        found = (orbitals**2).reshape(len(TIMES), -1, 32).sum(axis=1) @ (-1) ** np.arange(32)
    times = np.array(case["t"][3:8])
    assert found[times // 4] == pytest.approx(case["Delta"][3:8], abs=1.5e-6)
