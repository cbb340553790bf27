"""Changes the entries of a user's holder in one step, so that no other thread's write is lost."""

cimport cython

import collections

cdef type deque = collections.deque


def swap_entries(holder, list places, dict others):
    """`others` has, by address, what takes the place of entries that the caller keeps alive.

    A sequence's entries may have moved. A dict's or an object's are looked for at these `places`.
    """
    kind = list if isinstance(holder, list) else deque if isinstance(holder, deque) else None
    with cython.critical_section(holder):
        if kind is not None:
            for place, value in enumerate(list(kind.__iter__(holder))):
                if id(value) in others:
                    kind.__setitem__(holder, place, others[id(value)])
        elif isinstance(holder, dict):
            for place in places:
                if (key := id((<dict>holder).get(place, others))) in others:
                    dict.__setitem__(holder, place, others[key])
        else:
            for slot in places:
                try:
                    slot.__set__(holder, others[id(slot.__get__(holder))])
                except (AttributeError, ValueError, KeyError):  # it is empty now, or has changed
                    pass
