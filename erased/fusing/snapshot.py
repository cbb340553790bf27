"""Puts back what a run that was only a look has changed."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from erased.dtypes import Array
from erased.fusing.survey import entries_of, put


def _addresses(entries: Iterable[tuple[Any, Any]]) -> list[tuple[Any, int]]:
    return [(place, id(value)) for place, value in entries]


class Snapshot:
    """What some holders and arrays have in them now."""

    def __init__(self, holders: Iterable[Any], arrays: Iterable[Array]) -> None:
        self._holders = [(x, dict(entries_of(x))) for x in holders]
        self._arrays = [(np.asarray(x), np.array(x)) for x in arrays if x.flags.writeable]

    def changed_arrays(self) -> list[tuple[Array, Array]]:
        """Each with its old values."""
        return [(x, old) for x, old in self._arrays if x.tobytes() != old.tobytes()]

    def restore(self) -> None:
        """Put it all back."""
        for holder, entries in self._holders:
            if _addresses(entries_of(holder)) == _addresses(entries.items()):
                continue  # another thread may be reading it
            if isinstance(holder, dict):
                for key in holder.keys() - entries.keys():
                    del holder[key]
            elif type(holder).__module__ in ("builtins", "collections"):
                holder.clear()
                holder.extend(entries.values())
            for place, value in entries.items():
                put(holder, place, value)
        for array, old in self.changed_arrays():
            array[...] = old
