"""The splitting integrator in Numba, one trajectory to each SIMD lane.

The vector type lives beside the kernel because Numba's cache does not notice a change to a helper
in another file. For the same reason every coefficient arrives as an argument.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

from regimebench.contract import Array
from regimebench.contract.compiling import cached_njit
from regimebench.systems.holstein.splitting import SHIFT, Record, Schedule, fermi_sea

# From the features that Numba's cache is keyed on, so that a cached kernel has this width too.
_VECTOR_BYTES = 64 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 32
# Shears in one pass round the ring: an even number, so that each pass starts with the real part.
_SWEEP = 6


def batch_size(dtype: str) -> int:
    """Trajectories that one call of `integrate` advances together."""
    return _VECTOR_BYTES // np.dtype(dtype).itemsize


class _Vector(types.Type):
    """One SIMD register of floats."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, batch_size(dtype.name)
        super().__init__(f"Vector({self.lanes} x {dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(_Vector(array_type.dtype))
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index], source_etype=vector)


@intrinsic
def _load(_: Any, array: Any, index: Any) -> Any:
    """The `index`-th vector of a contiguous array whose last axis is the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, array, *values), align=4, typ=vector)

    return _Vector(array.dtype)(array, types.intp), generate


@intrinsic
def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def _splat(_: Any, array: Any, scalar: Any) -> Any:
    """A scalar in every lane, in the precision of `array`."""
    vector = _Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = ir.Constant(context.get_value_type(vector), None)
        for lane in range(vector.lanes):
            result = builder.insert_element(result, values[1], ir.IntType(32)(lane))
        return result

    return vector(array, array.dtype), generate


@intrinsic
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0].type
        symbol = f"llvm.fmuladd.v{vector.count}{vector.element.intrinsic_name}"
        kind = ir.FunctionType(vector, [vector] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), values)

    return a(a, b, c), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda _, builder, __, values: getattr(builder, instruction)(*values)

    @overload(operation)
    def choose(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if isinstance(a, _Vector) and a == b else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

# Below, orbitals are `[site, orbital, lane]`, and a cell is an even site and the next odd one.
_helper = njit(forceinline=True, _nrt=False)


@_helper
def _push(source: Any, target: Any, starts: Any, k: int, wells: Any, time: Any, sums: Any) -> Any:
    """Shear orbital `k` on one cell. Returns `sums` plus the squares of its source there."""
    left, even, odd, right = starts
    first, second = _load(source, even + k), _load(source, odd + k)
    on_even = _fma(wells[0], first, _load(source, left + k) + second)
    on_odd = _fma(wells[1], second, _load(source, right + k) + first)
    _store(target, even + k, _fma(time, on_even, _load(target, even + k)))
    _store(target, odd + k, _fma(time, on_odd, _load(target, odd + k)))
    return _fma(first, first, sums[0]), _fma(second, second, sums[1])


@_helper
def _shear(source: Any, target: Any, lattice: Any, row: Any, physics: Any, site: int) -> None:
    """In the cell at `site`, one part of the orbitals pushes the other part and P, and Q drifts."""
    sites, count, _ = source.shape
    time, kick, drift = _splat(row, row[0]), _splat(row, row[1]), _splat(row, row[2])
    pull, shift = _splat(row, 4 * physics[0]), _splat(row, -physics[1])
    less_half, less_quarter, zero = _splat(row, -0.5), _splat(row, -0.25), _splat(row, 0)
    left, right = site - 1 if site else sites - 1, site + 2 if site + 2 < sites else 0
    starts = left * count, site * count, (site + 1) * count, right * count
    q = _load(lattice, 2 * site), _load(lattice, 2 * site + 2)
    wells = _fma(pull, q[0], shift), _fma(pull, q[1], shift)
    forces = _fma(less_half, q[0], less_quarter), _fma(less_half, q[1], less_quarter)
    # The count is odd. Two sums a site keep an addition from waiting for the one before it.
    forces, others = _push(source, target, starts, 0, wells, time, forces), (zero, zero)
    for pair in range(count // 2):
        others = _push(source, target, starts, 2 * pair + 1, wells, time, others)
        forces = _push(source, target, starts, 2 * pair + 2, wells, time, forces)
    _move(lattice, site, q[0], forces[0] + others[0], kick, drift)
    _move(lattice, site + 1, q[1], forces[1] + others[1], kick, drift)


@_helper
def _move(lattice: Any, site: int, q: Any, force: Any, kick: Any, drift: Any) -> None:
    p = _fma(kick, force, _load(lattice, 2 * site + 1))
    _store(lattice, 2 * site, _fma(drift, p, q))
    _store(lattice, 2 * site + 1, p)


@_helper
def _sweep(real: Any, imaginary: Any, lattice: Any, shears: Any, physics: Any) -> None:
    """A few shears in one pass round the ring, while the cells are in the L1 cache.

    A shear needs the one before it to have done a cell and both its neighbours. So shear k starts
    at cell k, and follows one cell behind shear k - 1.
    """
    cells = len(real) // 2
    for front in range(cells + 2 * len(shears) - 2):
        for k in range(max(0, (front - cells) // 2 + 1), min(len(shears), front // 2 + 1)):
            cell = front - k
            while cell >= cells:
                cell -= cells
            source, target = (imaginary, real) if k % 2 else (real, imaginary)
            _shear(source, target, lattice, shears[k], physics, 2 * cell)


@_helper
def _observe(real: Any, imaginary: Any, lattice: Any, coupling: float) -> Any:
    """Δ and the energy."""
    sites, count, _ = real.shape
    staggered = energy = _splat(real, 0)
    for site in range(sites):
        excess, bond = _splat(real, -0.5), _splat(real, 0)
        here, there = site * count, (site + 1) % sites * count
        for k in range(count):
            x, y = _load(real, here + k), _load(imaginary, here + k)
            excess = excess + _fma(x, x, y * y)
            bond = bond + _fma(x, _load(real, there + k), y * _load(imaginary, there + k))
        q, p = _load(lattice, 2 * site), _load(lattice, 2 * site + 1)
        staggered = staggered - excess if site % 2 else staggered + excess
        energy = energy + (_splat(real, coupling) * _fma(q, q - excess - excess, p * p) - bond)
    return staggered, energy + energy


@cached_njit(nogil=True, _nrt=False)
def _advance(state: Any, shears: Any, legs: int, physics: Any, out: Any) -> None:
    real, imaginary, lattice = state
    order_parameter, energy, field = out
    for sample in range(len(energy)):
        for _ in range(legs):
            for first in range(0, len(shears), _SWEEP):
                _sweep(real, imaginary, lattice, shears[first : first + _SWEEP], physics)
        staggered, total = _observe(real, imaginary, lattice, physics[0])
        _store(order_parameter, sample, staggered)
        _store(energy, sample, total)
        if len(field):
            for site in range(len(real)):
                _store(field, sample * len(real) + site, _load(lattice, 2 * site))


def _lanes(shape: tuple[int, ...], dtype: str) -> Any:
    """Zeros of `shape` plus a lane axis, aligned so that no vector straddles a cache line."""
    size = int(np.prod(shape)) * _VECTOR_BYTES
    memory = np.zeros(size + _VECTOR_BYTES, np.uint8)
    start = -memory.ctypes.data % _VECTOR_BYTES
    return memory[start : start + size].view(dtype).reshape(*shape, batch_size(dtype))


def integrate(
    lattice: Array, schedules: Sequence[Schedule], coupling: float, dtype: str, keep_field: bool
) -> Record:
    """Advance at most `batch_size` runs from `lattice`, `[run, site, (Q, P)]`."""
    runs, sites, _ = lattice.shape
    sea = fermi_sea(sites).T
    state = real, _, oscillators = [_lanes(s, dtype) for s in (sea.shape, sea.shape, (sites, 2))]
    real[:] = sea[..., None]
    oscillators[..., :runs] = np.moveaxis(lattice, 0, -1)

    samples = sum(part.samples for part in schedules)
    shapes = (samples,), (samples,), (samples * keep_field, sites)
    outputs = [_lanes(shape, dtype) for shape in shapes]
    done = 0
    for part in schedules:
        out = tuple(output[done : done + part.samples] for output in outputs)
        _advance(tuple(state), part.shears.astype(dtype), part.legs, (coupling, SHIFT), out)
        done += part.samples
    return Record(*(np.moveaxis(output, -1, 0)[:runs] for output in outputs))
