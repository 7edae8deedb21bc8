"""Which entries of a Jacobian can be other than 0, and an order that keeps them in a band."""

from typing import Any

import numpy as np

from regimebench.contract import Array, UsageError

# In fewer variables than this, zeros are not worth looking for.
_FEWEST = 9
# A function that returns whole matrices is asked for this many entries at a time.
_MOST_ENTRIES = 2**20
# The most multiplications of one elimination. A full matrix of 670 rows takes as many.
_MOST_WORK = 10**8


class Pattern:
    """The entries `slots`, as ascending flat indices of a `[size, size]` matrix.

    Attributes:
        starts: Where each row begins among the entries, and then their number.
        order: The variables, by reverse Cuthill–McKee.
        place: Where each variable stands in that order.
        lower: How many diagonals lie below the main one, in that order.
        width: The length of a row of the band, with room for what row exchanges fill in.
        cells: The row and the column of each entry in the band, `[entry, 2]`.
    """

    def __init__(self, size: int, slots: np.ndarray) -> None:
        self.size, self.slots, self.full = size, slots, len(slots) == size * size
        self.rows, self.columns = np.divmod(slots, size)
        self.starts = np.searchsorted(self.rows, np.arange(size + 1))
        self.order = np.arange(size)
        if size >= _FEWEST and not self.full:
            from scipy.sparse import csr_array
            from scipy.sparse.csgraph import reverse_cuthill_mckee

            graph = csr_array((np.ones(len(slots)), self.columns, self.starts), (size, size))
            self.order = reverse_cuthill_mckee(graph).astype(np.intp)
        self.place = place = self.order.argsort()
        offsets = place[self.columns] - place[self.rows]
        self.lower = -int(offsets.min(initial=0))
        self.width = 2 * self.lower + int(offsets.max(initial=0)) + 1
        rest = np.arange(size)
        work = np.minimum(rest, self.lower) @ np.minimum(rest, self.width - self.lower)
        if work > _MOST_WORK:
            raise UsageError(
                f"The system's {size:,} variables are too widely coupled for continuation: its "
                f"Jacobian fits no band narrower than {self.width - self.lower:,} entries. Use a "
                "coarser grid, or fewer variables."
            )
        self.cells = np.column_stack([place[self.rows], offsets + self.lower])

    def dense(self, entries: Array) -> Array:
        """The matrices `[point, size, size]` that have these `entries [point, entry]`."""
        matrices = entries
        if not self.full:
            matrices = np.zeros((len(entries), self.size**2))
            matrices[:, self.slots] = entries
        return matrices.reshape(-1, self.size, self.size)


class Jacobian:
    """A system's ∂F/∂state, as the entries in a `pattern`.

    Equations give their pattern. That of any other function is every entry that it has so far
    returned as other than 0, so it may grow with each call, and never hides an entry.

    Attributes:
        entries: Takes `state [point, n]` and `parameter [point]` to `[point, entry]`.
    """

    def __init__(self, function: Any, size: int) -> None:
        self._function, self.entries = function, getattr(function, "nonzeros", self._gathered)
        if hasattr(function, "nonzeros"):
            self.pattern = Pattern(size, function.slots)
        else:
            self.pattern = Pattern(size, np.arange(size * size if size < _FEWEST else 0))

    def _gathered(self, state: Array, parameter: Array) -> Array:
        size = self.pattern.size
        pieces: list[Array] = []
        stride = max(1, _MOST_ENTRIES // size**2)
        for first in range(0, len(state) or 1, stride):
            some = state[first : first + stride]
            values = np.asarray(self._function(some, parameter[first : first + stride]))
            if values.shape != (len(some), size, size):
                raise self.misshapen(len(some))
            values = values.reshape(-1, size * size)
            if not self.pattern.full:
                seen = (values != 0).any(axis=0)
                seen[self.pattern.slots] = True
                if np.count_nonzero(seen) > len(self.pattern.slots):
                    self.pattern = Pattern(size, np.flatnonzero(seen))
                    if pieces:
                        return self._gathered(state, parameter)
                values = values.take(self.pattern.slots, axis=1)
            pieces.append(values)
        return np.concatenate(pieces)

    def misshapen(self, points: int) -> UsageError:
        """The refusal of functions that do not keep the batch's axis."""
        n = self.pattern.size
        return UsageError(
            f"Given states [{points}, {n}], the system's residual and parameter_derivative must "
            f"return [{points}, {n}], and its jacobian [{points}, {n}, {n}]."
        )
