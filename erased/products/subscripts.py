"""Parsing of np.einsum's subscripts into an integer label for each operand and result axis."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from erased.errors import ArityError, InvalidValueError, ShapeError
from erased.layout import Shape

_ELLIPSIS = "..."


class Subscripts(NamedTuple):
    """Parsed subscripts. A label is a letter's code point; an ellipsis's axes are ..., -2, -1."""

    inputs: list[Shape]
    output: Shape
    extents: dict[int, int]


def shown(label: int) -> str:
    """Describe a label for an error message."""
    return f"label {chr(label)!r}" if label >= 0 else f"axis {label} of the ellipsis"


def _letters(term: str, name: str) -> tuple[list[int], list[int] | None]:
    """Return the labels before the ellipsis and those after it (None if there is no ellipsis)."""
    before, ellipsis, after = term.partition(_ELLIPSIS)
    for letter in before + after:
        if letter.isascii() and not letter.isalpha():
            raise InvalidValueError(f"{name}: {letter!r} in the subscripts {term!r} is not a label")
    return list(map(ord, before)), list(map(ord, after)) if ellipsis else None


def _input_labels(term: str, rank: int, number: int, name: str) -> Shape:
    before, after = _letters(term, name)
    count = len(before) + len(after or ())
    if count > rank or (after is None and count < rank):
        raise ShapeError(f"{name}: input {number} has {rank} axes, but its subscripts are {term!r}")
    return (*before, *range(count - rank, 0), *(after or ()))


def _output_labels(term: str | None, inputs: Sequence[Shape], name: str) -> Shape:
    counts = Counter([label for labels in inputs for label in labels])
    spread = sorted([label for label in counts if label < 0])
    if term is None:
        return (*spread, *sorted([x for x, count in counts.items() if count == 1 and x >= 0]))
    before, after = _letters(term, name)
    if after is None and spread:
        raise ShapeError(f"{name}: the result's subscripts {term!r} need an ellipsis too")
    labels = (*before, *spread, *(after or ()))
    for label, count in Counter(labels).items():
        if count > 1 or label not in counts:
            fault = "twice" if count > 1 else "but no input has it"
            raise InvalidValueError(f"{name}: the result has {shown(label)} {fault}")
    return labels


def parse(text: Any, shapes: Sequence[Shape], name: str) -> Subscripts:
    """Parse and check subscripts. Extent 1 broadcasts across operands, but not along a diagonal."""
    if not isinstance(text, str):
        raise InvalidValueError(f"{name}: subscripts needs a string; got {type(text).__name__}")
    left, arrow, right = text.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        raise ArityError(f"{name}: the subscripts are for {len(terms)} array(s); got {len(shapes)}")
    inputs, extents = [], dict[int, int]()
    for number, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        inputs.append(_input_labels(term, len(shape), number, name))
        own: dict[int, int] = {}
        for label, extent in zip(inputs[-1], shape, strict=True):
            known = own.setdefault(label, extent)
            if known == extent:
                known = extents[label] = extent if extents.get(label, 1) == 1 else extents[label]
                known = extent if extent == 1 else known
            if known != extent:
                raise ShapeError(
                    f"{name}: {shown(label)} has extent {known}, but {extent} in input {number}"
                )
    return Subscripts(inputs, _output_labels(right if arrow else None, inputs, name), extents)
