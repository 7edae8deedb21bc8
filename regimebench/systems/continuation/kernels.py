"""The arithmetic between two evaluations of a system, for a batch of points at a time.

Every array is C-contiguous and made by the caller, so that each kernel is compiled only once.
"""

import math
from typing import Any

from regimebench.contract import Array
from regimebench.contract.compiling import cached_njit

kernel = cached_njit(error_model="numpy")
# Far from its centre, a zoomed coordinate grows by a factor of e³ for each unit of z.
GROWTH = 3.0


@kernel
def to_physical(z: Array, frame: Array, state: Array, parameter: Array, scale: Array) -> None:
    """Fill the last three, for coordinates whose low, span and zoomed are the rows of `frame`."""
    size = state.shape[1]
    for p in range(len(z)):
        for k in range(size + 1):
            x, stretch = z[p, k], 1.0
            if frame[2, k]:
                x = math.sinh(GROWTH * x)
                x, stretch = x / GROWTH, math.sqrt(1 + x * x)
            x, scale[p, k] = frame[0, k] + frame[1, k] * x, frame[1, k] * stretch
            if k < size:
                state[p, k] = x
            else:
                parameter[p] = x


@kernel
def normalise(
    residual: Array, entries: Array, drift: Array, scale: Array, starts: Any, cols: Any, out: Array
) -> bool:
    """Scale each equation to a gradient of length 1.

    Args:
        residual: F, `[point, n]`.
        entries: Those of ∂F/∂state, `[point, entry]`, in compressed rows by `starts` and `cols`.
        drift: ∂F/∂parameter, `[point, n]`.
        scale: The physical length of a unit of each coordinate, `[point, n + 1]`.
        out: For each point, the scaled entries, drift and residual, and then the logarithm of the
            product of the gradients' lengths.

    Returns:
        Whether any gradient or residual is NaN.
    """
    size, count, undefined = residual.shape[1], entries.shape[1], False
    for p in range(len(out)):
        product, log = 1.0, 0.0
        for i in range(size):
            first, stop, value = starts[i], starts[i + 1], residual[p, i]
            last = drift[p, i] * scale[p, size]
            total, largest = last * last, abs(last)
            for e in range(first, stop):
                out[p, e] = slope = entries[p, e] * scale[p, cols[e]]
                total, largest = total + slope * slope, max(largest, abs(slope))
            undefined |= total != total or value != value
            unit = 1.0
            if not 1e-100 < total < 1e100:
                # An infinite slope, as of √x at 0, gives a direction but no distance.
                steep, unit = largest == math.inf, min(largest, 1e308) + 1e-300
                value = math.nan if (steep and value) or 0 < largest < 1e-280 else value / unit
                last = min(max(last / unit, -1.0), 1.0) if last == last else last
                total = last * last
                for e in range(first, stop):
                    slope = out[p, e] / unit
                    out[p, e] = slope = math.copysign(1.0, slope) if abs(slope) > 1 else slope
                    total += slope * slope
                total, log = total or 1.0, log + math.log(min(unit, 1e100))
            length = math.sqrt(total)
            for e in range(first, stop):
                out[p, e] /= length
            out[p, count + i], out[p, count + size + i] = last / length, value / length
            product *= length
            if not 1e-100 < product < 1e100:
                product, log = 1.0, log + math.log(product)
        out[p, -1] = log + math.log(product)
    return undefined


@kernel
def solve(
    scaled: Array, cells: Any, order: Any, lower: int, damping: float, band: Array, out: Array
) -> None:
    """The line of solutions of n linear equations in n + 1 unknowns, by banded elimination.

    The last unknown's column is dense. Back substitution carries the whole line, as its point
    nearest to zero and its direction, and so divides by nothing that vanishes at a fold.

    Args:
        scaled: The output of `normalise`.
        cells: The row and the column of each entry in `band`, `[entry, 2]`.
        order: Which equation, and which variable, each row of the band stands for.
        lower: The diagonals below the main one. Row i of the band starts at column i − lower.
        damping: Pivots whose square is below this count as zero.
        band: Room for the rows, each with eight further numbers.
        out: The result of `UnitSystem.solve`.
    """
    size, count, width = len(order), len(cells), band.shape[1] - 8
    reach = width - lower
    drift, side, point, slope, x_at, x_by, s_at, s_by = (
        width, width + 1, width + 2, width + 3, width + 4, width + 5, width + 6, width + 7
    )  # fmt: skip
    for p in range(len(out)):
        for i in range(size):
            for j in range(width):
                band[i, j] = 0.0
            band[i, drift] = scaled[p, count + order[i]]
            band[i, side] = -scaled[p, count + size + order[i]]
        for e in range(count):
            band[cells[e, 0], cells[e, 1]] = scaled[p, e]

        sign = 1.0
        for k in range(size - 1):
            rows, span, best = min(lower + 1, size - k), min(reach, size - k), 0
            for i in range(1, rows):
                if abs(band[k + i, lower - i]) > abs(band[k + best, lower - best]):
                    best = i
            if best:
                sign, i = -sign, k + best
                for j in range(lower, lower + span):
                    band[k, j], band[i, j - best] = band[i, j - best], band[k, j]
                for j in range(drift, side + 1):
                    band[k, j], band[i, j] = band[i, j], band[k, j]
            for i in range(1, rows):
                if band[k + i, lower - i] != 0:
                    factor = band[k + i, lower - i] / band[k, lower]
                    # Indices that cannot be negative let the compiler use vectors.
                    row, source = band[k + i, lower + 1 - i :], band[k, lower + 1 :]
                    for j in range(span - 1):
                        row[j] -= factor * source[j]
                    for j in range(drift, side + 1):
                        band[k + i, j] -= factor * band[k, j]

        # The later unknowns are point + s · slope. Row k is one equation in its own x and in s.
        last_point, last_slope, product, log, weakest = 0.0, 1.0, 1.0, 0.0, math.inf
        for k in range(size - 1, -1, -1):
            span, pivot = min(reach, size - k), band[k, lower]
            pull, rest = band[k, drift] * last_slope, band[k, side] - band[k, drift] * last_point
            for j in range(1, span):
                pull += band[k, lower + j] * band[k + j, slope]
                rest -= band[k, lower + j] * band[k + j, point]
            square = pivot * pivot + pull * pull
            length, share = math.sqrt(square), rest / (square + damping)
            turn, keep = (-pull / length, pivot / length) if length else (0.0, 1.0)
            band[k, point] = band[k, x_at] = pivot * share
            band[k, slope] = band[k, x_by] = turn
            band[k, s_at], band[k, s_by] = pull * share, keep
            for j in range(k + 1, k + span):
                band[j, point] += pull * share * band[j, slope]
                band[j, slope] *= keep
            last_point, last_slope = last_point + pull * share * last_slope, last_slope * keep
            product, weakest = product * length, min(weakest, length)
            if not 1e-100 < product < 1e100:
                product, log = 1.0, log + math.log(product)

        s, direction = 0.0, sign
        for k in range(size):
            out[p, order[k]] = band[k, x_at] + band[k, x_by] * s
            out[p, size + 1 + order[k]] = band[k, x_by] * direction
            s, direction = band[k, s_at] + band[k, s_by] * s, band[k, s_by] * direction
        out[p, size], out[p, 2 * size + 1] = s, direction
        out[p, -3], out[p, -2], out[p, -1] = log + math.log(product), scaled[p, -1], weakest
