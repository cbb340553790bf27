"""The memory for a plan's temporaries."""

import bisect

from erased.layout import ARENA_BUFFER, Layout, View, view_of

CACHE_LINE = 64
_SEARCHED_GAPS = 32  # bounds the time to allocate, so that compiling stays linear


class Arena:
    """First-fit allocation of byte ranges. `size` is the most that was ever in use."""

    def __init__(self) -> None:
        self.size = 0
        self._top = 0
        self._gaps: list[tuple[int, int]] = []  # below the top, in order, never touching
        self._borrowed: list[tuple[int, int]] = []

    def allocate(self, size: int) -> tuple[int, int]:
        """Return the start and the end of an aligned range of at least `size` bytes."""
        size += -size % CACHE_LINE
        for index, (start, end) in enumerate(self._gaps[:_SEARCHED_GAPS]):
            if end - start >= size:
                self._gaps[index : index + 1] = [(start + size, end)] * (end - start > size)
                return start, start + size
        self._top += size
        self.size = max(self.size, self._top)
        return self._top - size, self._top

    def free(self, start: int, end: int) -> None:
        """Give back what `allocate` returned."""
        if start == end:
            return
        index = bisect.bisect(self._gaps, (start, end))
        if index < len(self._gaps) and self._gaps[index][0] == end:
            end = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        if end == self._top:
            self._top = start
        else:
            self._gaps.insert(index, (start, end))

    def borrow(self, layout: Layout) -> View:
        """Return scratch that lasts until the next `repay`."""
        self._borrowed.append(self.allocate(layout.span))
        return view_of(layout, ARENA_BUFFER, self._borrowed[-1][0])

    def repay(self) -> None:
        """Free all that was borrowed."""
        while self._borrowed:
            self.free(*self._borrowed.pop())
