"""Orders vector operations and gives them registers, in linear time, for any target."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from erased.codegen.target import Form
from erased.codegen.vectors import VectorOp, Vectors


class Home(NamedTuple):
    """Memory at an offset from an operand's pointer, or from one of the areas below."""

    area: int
    offset: int


CONSTANTS, INVARIANTS, SPILLS = -1, -2, -3
LEAST_REGISTERS = 3
_NEVER = 1 << 62


class MachineOp(NamedTuple):
    """A form, with registers. Only its last source may be in memory."""

    form: Form
    dest: int
    sources: tuple[int, ...]
    memory: Home | None
    literal: int


def depth_first(
    nodes: Sequence[VectorOp], roots: Sequence[int], known: Collection[int]
) -> list[int]:
    """Return all that the roots need but for what is `known`, in an order that keeps few values
    alive: each just before its first use, and a later argument, which is mostly deeper, first."""
    order, seen, stack = [], set[int](), [(root, False) for root in reversed(roots)]
    while stack:
        value, is_ready = stack.pop()
        if is_ready:
            order.append(value)
        elif value not in seen and value not in known:
            seen.add(value)
            stack.append((value, True))
            stack += [(arg, False) for arg in nodes[value].args[::-1]]
    return order


def most_alive(nodes: Sequence[VectorOp], order: Sequence[int]) -> int:
    """Return how many of the values that `order` computes are ever alive at once."""
    computed, alive, most = set(order), set[int](), 0
    for value in reversed(order):
        alive.discard(value)
        alive.update(computed.intersection(nodes[value].args))
        most = max(most, len(alive))
    return most


class Allocator:
    """Linear scan over one block. Where no register is free, the value that is needed last gives
    its up, and is spilled unless it has a home in memory already.

    It uses the registers from 0 to `count`. The `pinned` values lie in others.
    """

    def __init__(
        self, v: Vectors, count: int, homes: dict[int, Home], pinned: dict[int, int],
        new_slot: Callable[[], Home],
    ) -> None:  # fmt: skip
        self._nodes, self._forms, self._new_slot = v.nodes, v.target.forms, new_slot
        self._homes, self._places, self._pinned = dict(homes), dict(pinned), pinned
        self._free, self._holders = list(range(count))[::-1], dict[int, int]()
        self._uses: dict[int, list[int]] = {}  # where each value is still to be used, last first
        self._spilled, self._vacant = set[int](), list[Home]()
        self.code: list[MachineOp] = []

    def run(self, order: Sequence[int]) -> list[MachineOp]:
        """Return the instructions for the values in `order`."""
        for position in reversed(range(len(order))):
            self._uses.setdefault(order[position], [])
            for arg in self._nodes[order[position]].args:
                self._uses.setdefault(arg, []).append(position)
        for value in order:
            self._compute(value)
        return self.code

    def _move(self, op: str, dest: int, sources: tuple[int, ...], memory: Home | None) -> None:
        self.code.append(MachineOp(self._forms[op][0], dest, sources, memory, 0))

    def _next_use(self, register: int) -> int:
        uses = self._uses[self._holders[register]]
        return uses[-1] if uses else _NEVER

    def _take(self, kept: Collection[int]) -> int:
        """Return a free register. None of those that are `kept` is given up for it."""
        if self._free:
            return self._free.pop()
        register = max([n for n in self._holders if n not in kept], key=self._next_use)
        value = self._holders.pop(register)
        del self._places[value]
        if value not in self._homes:
            self._homes[value] = self._vacant.pop() if self._vacant else self._new_slot()
            self._spilled.add(value)
            self._move("store", 0, (register,), self._homes[value])
        return register

    def _fetch(self, value: int, kept: Collection[int]) -> int:
        if value not in self._places:
            register = self._places[value] = self._take(kept)
            self._holders[register] = value
            self._move("load", register, (), self._homes[value])
        return self._places[value]

    def _moves(self, form: Form, args: Sequence[int]) -> int:
        """Return how many loads and copies a form would need."""
        first = args[form.order[0]]
        is_kept = first in self._pinned or (first in self._places and bool(self._uses[first]))
        loaded = form.order[: len(form.order) - form.takes_memory]
        return (form.overwrites and is_kept) + sum([args[n] not in self._places for n in loaded])

    def _release(self, value: int) -> None:
        if value in self._places and value not in self._pinned:
            self._free.append(register := self._places.pop(value))
            del self._holders[register]
        if value in self._spilled:
            self._spilled.remove(value)
            self._vacant.append(self._homes.pop(value))

    def _compute(self, value: int) -> None:
        op, args, literal = self._nodes[value]
        for arg in args:
            self._uses[arg].pop()
        forms = self._forms[op]
        form = min(forms, key=lambda x: self._moves(x, args)) if len(forms) > 1 else forms[0]
        values = [args[n] for n in form.order]
        memory, literal = (Home(*literal), 0) if type(literal) is tuple else (None, literal)
        if form.takes_memory and values[-1] not in self._places and values[-1] not in values[:-1]:
            memory = self._homes[values.pop()]
        held = [self._places[x] for x in values if x in self._places]
        for x in values:
            held.append(self._fetch(x, held))
        sources = held[len(held) - len(values) :]
        dead = [x for x in args if not self._uses[x]]
        if not form.overwrites:
            for x in dead:
                if x not in self._spilled:  # whose slot must not be reused before it is read
                    self._release(x)
            dest = self._take(()) if self._uses[value] else 0
        elif values[0] in dead and values[0] not in self._pinned:
            self._release(values[0])
            dest = self._free.pop()
        else:
            dest = self._take(sources[1:])
            if dest != sources[0]:
                self._move("copy", dest, (sources[0],), None)
        self.code.append(MachineOp(form, dest, tuple(sources[form.overwrites :]), memory, literal))
        for x in dead:
            self._release(x)
        if self._uses[value]:
            self._places[value], self._holders[dest] = dest, value
