"""The splitting integrator as one fused Triton kernel, with the whole state in registers.

A thread owns one cell (an even site and the next odd one) of *every* orbital, held as a tuple of
tiles `[run, group, cell]`. The density and the lattice then need no communication, no orbital
is padded to a power of two, and only the bonds between cells cross lanes. Rings too long for one
thread's registers spread their orbitals over groups of threads.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl

from regimebench.contract import Array
from regimebench.systems.holstein.splitting import SHIFT, Record, Schedule, fermi_sea

MAX_SITES = 128

_WARP = 32


@dataclass(frozen=True)
class Launch:
    """How the work is spread over threads. `make gpu` times other choices against the default.

    Attributes:
        depth: The most cells that a thread holds. One is eight registers in float64, of 255.
        packs: How many times the fewest runs that fill its warps a program takes, a power of two.
        registers: The most that the compiler may give a thread, or None for no limit.
    """

    depth: int = 18
    packs: int = 1
    registers: int | None = None


@triton.jit
def _load_cell(at: tl.tensor, cells: tl.constexpr, live: tl.tensor) -> tl.tuple:
    parts = ()
    for part in tl.static_range(4):
        parts += (tl.load(at + part * cells, live, 0.0),)
    return parts


@triton.jit
def _store_cell(at: tl.tensor, parts: tl.tuple, cells: tl.constexpr, live: tl.tensor) -> None:
    for part in tl.static_range(4):
        tl.store(at + part * cells, parts[part], live)


@triton.jit
def _over_groups(tile: tl.tensor, groups: tl.constexpr) -> tl.tensor:
    if groups > 1:
        tile = tl.broadcast_to(tl.sum(tile, 1, keep_dims=True), tile.shape)
    return tile


@triton.jit
def _over_cells(tile: tl.tensor, on_ring: tl.tensor) -> tl.tensor:
    return tl.sum(tl.where(on_ring, tile, 0.0), 2, keep_dims=True)


@triton.jit
def _shear(
    source: tl.tuple,
    target: tl.tuple,
    oscillators: tl.tuple,
    row: tl.tensor,
    pull: tl.tensor,
    shift: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    depth: tl.constexpr,
    groups: tl.constexpr,
) -> tl.tuple:
    """One part of the orbitals pushes the other part and P. Then Q drifts."""
    q0, p0, q1, p1 = oscillators
    time, kick, drift = tl.load(row), tl.load(row + 1), tl.load(row + 2)
    well0, well1 = pull * q0 - shift, pull * q1 - shift
    pushed, n0, n1 = (), tl.zeros_like(q0), tl.zeros_like(q0)
    for k in tl.static_range(depth):
        even, odd = source[k]
        on_even = tl.fma(well0, even, tl.gather(odd, left, 2) + odd)
        on_odd = tl.fma(well1, odd, tl.gather(even, right, 2) + even)
        pushed += ((tl.fma(time, on_even, target[k][0]), tl.fma(time, on_odd, target[k][1])),)
        n0, n1 = tl.fma(even, even, n0), tl.fma(odd, odd, n1)
    p0 += kick * (_over_groups(n0, groups) - 0.25 - 0.5 * q0)
    p1 += kick * (_over_groups(n1, groups) - 0.25 - 0.5 * q1)
    return pushed, (q0 + drift * p0, p0, q1 + drift * p1, p1)


@triton.jit(do_not_specialize=["runs", "shear_count", "legs", "first", "stop", "samples"])
def _advance(
    orbitals: tl.tensor,
    lattice: tl.tensor,
    shears: tl.tensor,
    physics: tl.tensor,
    order_parameter: tl.tensor,
    energy: tl.tensor,
    field: tl.tensor,
    runs: tl.tensor,
    shear_count: tl.tensor,
    legs: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    samples: tl.tensor,
    cells: tl.constexpr,
    depth: tl.constexpr,
    keep_field: tl.constexpr,
    tile_runs: tl.constexpr,
    groups: tl.constexpr,
    tile_cells: tl.constexpr,
) -> None:
    origin = tl.zeros((tile_runs, groups, tile_cells), tl.int32)
    run = origin + tl.program_id(0) * tile_runs + tl.arange(0, tile_runs)[:, None, None]
    group = origin + tl.arange(0, groups)[None, :, None]
    cell = origin + tl.arange(0, tile_cells)[None, None, :]
    on_ring = cell < cells
    live = on_ring & (run < runs)
    left, right = (cell + cells - 1) % cells, (cell + 1) % cells
    run = run.to(tl.int64)

    # Both arrays end in [4, cell]: even and odd site, times (real, imaginary) or (Q, P).
    # Every access must be contiguous in `cell`. Triton then lays cells along a warp's lanes and a
    # gather is one shuffle; a single strided access makes it convert layouts at each gather.
    orbitals += (run * depth * groups + group) * 4 * cells + cell
    lattice += run * 4 * cells + cell
    oscillators = _load_cell(lattice, cells, live)
    real, imaginary = (), ()
    for k in tl.static_range(depth):
        x0, y0, x1, y1 = _load_cell(orbitals + k * groups * 4 * cells, cells, live)
        real += ((x0, x1),)
        imaginary += ((y0, y1),)
    coupling, shift = tl.load(physics), tl.load(physics + 1)
    pull = 4 * coupling

    # `while`, because Triton's interpreter cannot loop over a run-time `range`.
    leg = first * legs
    while leg < stop * legs:
        done = 0
        while done < shear_count:
            row = shears + 3 * done
            imaginary, oscillators = _shear(
                real, imaginary, oscillators, row, pull, shift, left, right, depth, groups
            )
            real, oscillators = _shear(
                imaginary, real, oscillators, row + 3, pull, shift, left, right, depth, groups
            )
            done += 2

        leg += 1
        if leg % legs == 0:
            q0, p0, q1, p1 = oscillators
            n0, n1, bonds = tl.zeros_like(q0), tl.zeros_like(q0), tl.zeros_like(q0)
            for k in tl.static_range(depth):
                x0, x1 = real[k]
                y0, y1 = imaginary[k]
                n0, n1 = n0 + (x0 * x0 + y0 * y0), n1 + (x1 * x1 + y1 * y1)
                bonds += x1 * (x0 + tl.gather(x0, right, 2)) + y1 * (y0 + tl.gather(y0, right, 2))
            f0, f1 = _over_groups(n0, groups) - 0.5, _over_groups(n1, groups) - 0.5
            slot = run * samples + leg // legs - 1
            writes = live & (group == 0)
            elastic = q0 * q0 + p0 * p0 + q1 * q1 + p1 * p1
            local = coupling * (elastic - 2 * (q0 * f0 + q1 * f1))
            total = 2 * _over_cells(local - _over_groups(bonds, groups), on_ring)
            once = writes & (cell == 0)
            tl.store(energy + slot + cell, total, once)
            tl.store(order_parameter + slot + cell, _over_cells(f0 - f1, on_ring), once)
            if keep_field:
                tl.store(field + 2 * slot * cells + cell, q0, writes)
                tl.store(field + (2 * slot + 1) * cells + cell, q1, writes)

    for k in tl.static_range(depth):
        parts = real[k][0], imaginary[k][0], real[k][1], imaginary[k][1]
        _store_cell(orbitals + k * groups * 4 * cells, parts, cells, live)
    _store_cell(lattice, oscillators, cells, live & (group == 0))


def layout(sites: int, launch: Launch) -> dict[str, int]:
    """The kernel's compile-time shape for a ring, with its number of warps."""
    count = len(fermi_sea(sites))
    tile_cells = triton.next_power_of_2(sites // 2)
    deepest = launch.depth // triton.cdiv(tile_cells, _WARP)
    groups = triton.next_power_of_2(triton.cdiv(count, deepest))
    return {
        "cells": sites // 2,
        "depth": triton.cdiv(count, groups),
        "tile_runs": max(1, _WARP // tile_cells) * launch.packs,
        "groups": groups,
        "tile_cells": tile_cells,
        "num_warps": groups * launch.packs,
    }


def integrate(
    lattice: Array,
    schedules: Sequence[Schedule],
    coupling: float,
    dtype: str,
    keep_field: bool,
    device: torch.device,
    launch: Launch = Launch(),
) -> Record:
    """Advance every run from `lattice`, `[run, site, (Q, P)]`."""
    runs, sites, _ = lattice.shape
    shape = layout(sites, launch)
    sea = fermi_sea(sites)
    padding = shape["depth"] * shape["groups"] - len(sea)

    # Python floats would reach the compiled kernel as float32, so every real number is a tensor.
    def tensor(values: Any) -> torch.Tensor:
        return torch.tensor(values, dtype=getattr(torch, dtype), device=device).contiguous()

    def by_cell(pairs: Array) -> torch.Tensor:
        return tensor(pairs.reshape(len(pairs), -1, 4).swapaxes(1, 2))

    orbitals = by_cell(np.pad(sea[..., None], ((0, padding), (0, 0), (0, 1)))).repeat(runs, 1, 1, 1)
    oscillators = by_cell(lattice)
    samples = sum(part.samples for part in schedules)
    outputs = [orbitals.new_empty((runs, samples)) for _ in range(2)]
    outputs.append(orbitals.new_empty((runs, samples * keep_field, 2, sites // 2)))

    done = 0
    for part in schedules:
        _advance[(triton.cdiv(runs, shape["tile_runs"]),)](
            orbitals, oscillators, tensor(part.shears), tensor([coupling, SHIFT]), *outputs,
            runs, len(part.shears), part.legs, done, done + part.samples, samples,
            keep_field=keep_field, enable_fp_fusion=True, maxnreg=launch.registers, **shape,
        )  # fmt: skip
        done += part.samples
    order_parameter, energy, field = (output.cpu().numpy() for output in outputs)
    field = field.swapaxes(2, 3).reshape(runs, -1, sites)
    return Record(order_parameter, energy, field)
