"""Running a function on stand-ins, to make a program of it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.python.dispatch import weak_scalar
from erased._kernels.runtime.extent import Extent
from erased._kernels.runtime.float_mode import DefaultFloatMode
from erased.errors import ArityError, OutOfBoundsError, ProgramError, ShapeError
from erased.free_extents import SAMPLE, as_declared, is_free
from erased.layout import Layout, Shape
from erased.naming import public
from erased.ops.intake import is_weak
from erased.program.nests import map_results
from erased.program.program import Program
from erased.tracing import functions  # noqa: F401  (it registers the rules)
from erased.tracing.numbers import TracedNumber
from erased.tracing.recorder import Recorded, Recorder, check_plain, refusals_raised
from erased.tracing.stand_ins import Selection, as_result
from erased.tracing.traced import Traced, value_of


def stand_in(
    recorder: Recorder, example: Any, bounds: tuple[int, int] | None = None,
    sample: Shape | None = None,
) -> Traced:  # fmt: skip
    """Add a program input like `example` (array, layout or number); return a read-only stand-in."""
    weak = type(example) if is_weak(example) else None
    array = weak_scalar(example)[0] if weak else example
    if not isinstance(array, Layout):
        check_plain(array, "an example")
        array = as_ndarray(array, "an example")
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    value = recorder.input(Layout(dtype, array.shape), weak, sample)._replace(bounds=bounds)
    traced = (TracedNumber if weak else Traced)(value, read_only=True)
    if recorder.extents:
        recorder.extents.anchor = traced
    return as_result(traced) if isinstance(example, np.generic) else traced


def stand_ins(
    recorder: Recorder, examples: Sequence[Any], samples: Sequence[Sequence[int]] | None
) -> tuple[Traced, ...]:
    """Add the inputs of a program that takes any strides. `samples` has a shape for each."""
    if samples is not None and len(samples) != len(examples):
        raise ArityError(f"samples needs {len(examples)} shape(s); got {len(samples)}")
    recorder.is_all_dense = False
    shapes = [
        as_declared(Layout(x.dtype, samples[n]), x, "samples").shape
        if samples is not None and is_free(x) else None
        for n, x in enumerate(examples)
    ]  # fmt: skip
    return tuple([stand_in(recorder, x, None, n) for x, n in zip(examples, shapes, strict=True)])


def as_output(recorder: Recorder, leaf: Any) -> Recorded:
    """Return the recorded value for one array or number that the traced function returned."""
    if isinstance(leaf, Selection):
        leaf.refuse()
    if not isinstance(leaf, Traced | Extent | np.ndarray | np.generic | int | float | complex):
        raise ProgramError(
            "a traced function needs to return arrays and numbers, or tuples, lists and dicts "
            f"of them; got {type(leaf).__name__}"
        )
    return value_of(leaf) if isinstance(leaf, Traced) else recorder.capture(leaf)


def program_of(recorder: Recorder, returned: Any) -> Program:
    """Return the program whose outputs are the arrays and numbers nested in `returned`."""
    outputs: list[Recorded] = []

    def position(leaf: Any) -> int:
        outputs.append(as_output(recorder, leaf))
        return len(outputs) - 1

    with DefaultFloatMode():
        structure = map_results(position, returned)
    if not outputs:
        raise ProgramError("a traced function needs to return an array; got nothing")
    return recorder.finish(outputs, structure)


@public
def trace(
    function: Callable[..., Any], *examples: Any, samples: Sequence[Sequence[int]] | None = None
) -> Program:
    """The program that ordinary NumPy code computes, for the examples' shapes and dtypes only.

    Each example is an array, a `Layout` or a Python number, and is one of the program's inputs.
    The program refuses other dtypes and ranks, and other extents if the function read any.
    Where a layout has a free extent, `x.shape` has an integer whose value is not known. A
    comparison of it comes out as it would for `samples`, which has a shape for each example, or
    else for an extent of 840. The program then requires that outcome.

    Raises `ProgramError` if the function needs an array's values, as to branch on them.

    >>> x = np.arange(3.0)
    >>> er.trace(lambda x: x - x.mean(), x).compile(x)(x)
    array([-1.,  0.,  1.])
    """
    recorder = Recorder()
    arguments = stand_ins(recorder, examples, samples)
    try:
        # Constants computed here stay in the program, so ignore the caller's float mode.
        with DefaultFloatMode(), refusals_raised():
            returned = function(*arguments)
        return program_of(recorder, returned)
    except (ShapeError, OutOfBoundsError) as error:
        if recorder.extents and samples is None:
            error.add_note(f"Each free extent was taken to be {SAMPLE}. Pass `samples` for others.")
        raise
    finally:
        recorder.close()
