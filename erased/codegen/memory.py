"""Loads and stores. None touches a byte before an operand's first element or after its last."""

import functools

from erased.codegen.vectors import EACH_ELEMENT, SHUFFLE_BYTES, ZERO, VectorOp, Vectors

# Where each piece of a vector is loaded from, as offsets from the first element; and the shuffle
# that then picks its bytes.
_Window = tuple[tuple[int, ...], bytes]


def load_uniform(v: Vectors, operand: int, size: int, rate: int) -> int:
    """Load one item into every lane."""
    return v.add(VectorOp(f"broadcast {size}", (), (operand, 0)), rate)


def load(v: Vectors, operand: int, size: int, step: int, first: int) -> int:
    """Load an item into each lane, `step` bytes apart, from the `first` on."""
    start = first * step
    if size == step == v.lane:
        return v.add(VectorOp("load", (), (operand, start)), EACH_ELEMENT)
    if size == step and (op := f"load_widened {size} {v.lane}") in v.target.forms:
        widened = v.add(VectorOp(op, (), (operand, start)), EACH_ELEMENT)
        return v.shuffled(widened, [n % size for n in range(v.lane)])
    length, windows = _windows(size, step, v.lane, v.width)
    parts = []
    for offsets, table in windows:
        x = v.add(VectorOp(f"broadcast {length}", (), (operand, start + offsets[0])), EACH_ELEMENT)
        for piece, offset in enumerate(offsets):
            if offset != offsets[0]:
                x = v.add(
                    VectorOp(f"insert {piece}", (x,), (operand, start + offset)), EACH_ELEMENT
                )
        parts.append(v.looked_up(x, table))
    return functools.reduce(functools.partial(v, "or"), parts)


@functools.cache
def _windows(size: int, step: int, lane: int, width: int) -> tuple[int, list[_Window]]:
    """Cover the bytes that a vector wants with loads of one length. Return that, and the loads."""
    wanted = {n: n // lane * step + n % size for n in range(lane * width)}
    low, high = min(wanted.values()), max(wanted.values()) + 1
    length = min(SHUFFLE_BYTES, 1 << (high - low).bit_length() - 1)
    pieces, windows = range(lane * width // SHUFFLE_BYTES), []
    while wanted:
        firsts = [
            min([at for n, at in wanted.items() if n // SHUFFLE_BYTES == piece], default=None)
            for piece in pieces
        ]
        lowest = min(wanted.values())
        is_one_load = length < SHUFFLE_BYTES or high - low == length
        offsets = [min(lowest if is_one_load or n is None else n, high - length) for n in firsts]
        table = bytearray([ZERO] * lane * width)
        for n, at in list(wanted.items()):
            if at - offsets[n // SHUFFLE_BYTES] < length:
                table[n] = wanted.pop(n) - offsets[n // SHUFFLE_BYTES]
        windows.append((tuple(offsets), bytes(table)))
    return length, windows


def store(v: Vectors, operand: int, size: int, x: int, streams: bool) -> int:
    """Store each lane's item, side by side. One that `streams` must be aligned."""
    op = "stream" if streams else "store"
    if size < v.lane and (op := f"store_narrowed {size} {v.lane}") not in v.target.forms:
        op = f"store_first {size * v.width}"
        x = v.looked_up(x, _packing(size, v.lane, v.width))
        x = v("or", x, v("upper_piece", x)) if v.target.vector_bytes > SHUFFLE_BYTES else x
    return v.add(VectorOp(op, (x,), (operand, 0)), EACH_ELEMENT)


@functools.cache
def _packing(size: int, lane: int, width: int) -> bytes:
    """Return the shuffle that moves each item, within its piece, to its offset in memory."""
    table = bytearray([ZERO] * lane * width)
    for n in range(size * width):
        piece, at = divmod(n // size * lane + n % size, SHUFFLE_BYTES)
        table[piece * SHUFFLE_BYTES + n] = at
    return bytes(table)
