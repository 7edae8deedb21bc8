"""Quench trajectories of the Holstein ring, on all CPU cores or on a GPU."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from regimebench.contract import Array, UsageError, require_count
from regimebench.contract.devices import require_triton, torch_device
from regimebench.systems.holstein.splitting import Record, Schedule, fermi_sea, safe_steps, schedule

# Sites in one GPU batch: enough to fill a large card several times over, and a few seconds' work.
_GPU_BATCH_SITES = 2**20
_SHORTEST_STEP = 1e-3
# As a share of the energy's scale. The default steps stay far below it.
_ENERGY_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Quench:
    """Sampled trajectories, in the precision that they were computed in.

    Attributes:
        time: `[sample]`.
        order_parameter: The staggered charge Δ, `[run, sample]`.
        energy: The conserved total energy, `[run, sample]`.
        field: The displacements Q, `[run, sample, site]`, if `keep_field` was set.
    """

    time: Array
    order_parameter: Array
    energy: Array
    field: Array | None


def simulate(
    q0: ArrayLike,
    p0: ArrayLike | None = None,
    *,
    coupling: float = 0.67,
    adiabatic: float = 0.5,
    start: float = 0.0,
    interval: float = 4.0,
    samples: int = 1233,
    step: float | None = None,
    device: str = "cpu",
    dtype: str = "float64",
    keep_field: bool = False,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Quench:
    """Switch the coupling on at t = 0 in a half-filled ring and sample at t = start + k·interval.

    A run's result does not depend on the other runs or on the number of threads. The dynamics
    are chaotic, so different devices and precisions agree in statistics but not in late samples.

    Args:
        q0: Initial displacements, `[run, site]`, for an even number of sites from 4 (up to 128
            on a GPU).
        p0: Initial momenta, `[run, site]`; zero by default.
        coupling: The dimensionless electron-phonon coupling λ.
        adiabatic: The phonon frequency r, in units of the hopping.
        start: Time of the first sample.
        interval: Time between samples.
        samples: Samples in each run.
        step: Longest time step, at most 1. The error falls as its sixth power. By default it
            is 2/3, and shorter for a run with a large coupling, frequency or displacement.
        device: `"cpu"`, `"cuda"` or `"cuda:N"`. A GPU needs PyTorch, Triton, a C compiler
            and Python's headers.
        dtype: `"float64"` or `"float32"`.
        keep_field: Whether to return Q as well.
        threads: CPU threads; by default one for each core that this process may use.
        progress: Called with the fraction of the runs that have finished.
    """
    lattice = _lattice(q0, p0)
    runs, sites, _ = lattice.shape
    for name, value, valid, rule in (
        ("coupling", coupling, coupling >= 0, "at least 0"),
        ("adiabatic", adiabatic, adiabatic > 0, "positive"),
        ("start", start, start >= 0, "at least 0"),
        ("interval", interval, interval > 0, "positive"),
        ("step", step or 0, step is None or 0 < step <= 1, "above 0 and at most 1"),
    ):
        if not (valid and math.isfinite(value)):
            raise UsageError(f"{name} must be finite and {rule}; got {value!r}.")
    require_count("samples", samples)
    if dtype not in ("float64", "float32"):
        raise UsageError(f"dtype must be 'float64' or 'float32'; got {dtype!r}.")

    steps = safe_steps(lattice, coupling, adiabatic) if step is None else np.full(runs, step)
    if step is None and runs and steps.min() < _SHORTEST_STEP:
        raise UsageError(
            f"This coupling, adiabatic ratio and these displacements need a step of "
            f"{steps.min():.2g}, so the runs would take very long. If that is meant, pass the step."
        )
    integrate, batch, workers = _kernel(device, dtype, sites, threads)
    order_parameter, energy = np.empty((2, runs, samples), dtype)
    field = np.empty((runs, samples * keep_field, sites), dtype)

    def fill(rows: np.ndarray) -> None:
        longest = steps[rows[0]]
        schedules = [
            schedule(start, 1, longest, adiabatic),
            schedule(interval, samples - 1, longest, adiabatic),
        ]
        record = integrate(lattice[rows], schedules, float(coupling), dtype, bool(keep_field))
        if not _keeps_energy(record.energy, lattice[rows], coupling):
            raise UsageError(
                f"step={longest:g} is too long for this coupling and these displacements: the "
                "energy was not conserved. Use a shorter step."
            )
        order_parameter[rows], energy[rows] = record.order_parameter, record.energy
        field[rows] = record.field

    groups = (np.flatnonzero(steps == longest) for longest in np.unique(steps))
    batches = [rows[k : k + batch] for rows in groups for k in range(0, len(rows), batch)]
    with ThreadPoolExecutor(workers) as pool:
        for done, _ in enumerate(pool.map(fill, batches), 1):
            if progress:
                progress(done / len(batches))
    time = start + interval * np.arange(samples, dtype=float)
    return Quench(time, order_parameter, energy, field if keep_field else None)


def _lattice(q0: ArrayLike, p0: ArrayLike | None) -> Array:
    q = np.asarray(q0, dtype=float)
    p = np.zeros_like(q) if p0 is None else np.asarray(p0, dtype=float)
    if q.ndim != 2:
        raise UsageError(f"q0 has shape {q.shape}; expected [run, site]. For one run, pass [q0].")
    if p.shape != q.shape:
        raise UsageError(f"p0 has shape {p.shape}; expected the shape of q0, {q.shape}.")
    if q.shape[1] < 4 or q.shape[1] % 2:
        raise UsageError(f"The ring needs an even number of sites, at least 4; got {q.shape[1]}.")
    if not (np.isfinite(q).all() and np.isfinite(p).all()):
        raise UsageError("q0 and p0 must be finite.")
    return np.stack([q, p], axis=-1)


def _keeps_energy(energy: Array, lattice: Array, coupling: float) -> bool:
    """Whether `energy [run, sample]` stays near that of the runs' start, `lattice`."""
    sea = fermi_sea(lattice.shape[1])
    hopping = 2 * np.sum(sea * np.roll(sea, 1, axis=1))
    elastic = 2 * coupling * np.sum(lattice**2, axis=(1, 2))[:, None]
    limit = _ENERGY_TOLERANCE * (hopping + elastic)
    return bool((np.abs(energy - (elastic - hopping)) <= limit).all())


def _kernel(
    device: str, dtype: str, sites: int, threads: int | None
) -> tuple[Callable[..., Record], int, int]:
    """The integrator for a device, the runs it takes at once, and the threads that call it."""
    if device == "cpu":
        from regimebench.systems.holstein import cpu_kernel

        usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
        cores = len(usable) or os.cpu_count() or 1
        return cpu_kernel.integrate, cpu_kernel.batch_size(dtype), threads or cores

    gpu = torch_device(device)
    require_triton()
    import torch

    from regimebench.systems.holstein import gpu_kernel

    if sites > gpu_kernel.MAX_SITES:
        raise UsageError(
            f"The GPU kernel takes at most {gpu_kernel.MAX_SITES} sites; got {sites}. "
            "Use device='cpu' for longer rings."
        )

    def integrate(
        lattice: Array, schedules: list[Schedule], coupling: float, dtype: str, keep_field: bool
    ) -> Record:
        with torch.cuda.device(gpu):
            return gpu_kernel.integrate(lattice, schedules, coupling, dtype, keep_field, gpu)

    return integrate, _GPU_BATCH_SITES // sites, 1
