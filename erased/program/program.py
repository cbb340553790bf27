"""The program class, and running one op by op."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from erased._kernels.python.arrays import as_ndarray
from erased._kernels.python.plan import Plan
from erased._kernels.python.recorder import is_recording, late
from erased.checks import InPlace, Operand, as_inplace
from erased.compiler.listing import Listing
from erased.compiler.pipeline import compile_graph
from erased.compiler.schedule import Operands
from erased.dims import Dim
from erased.dtypes import Array, as_dtype
from erased.errors import ArityError, ErasedError, InvalidValueError, ProgramError
from erased.executors.active import chosen, submit
from erased.executors.contract import Executor, Request
from erased.free_extents import is_free
from erased.graph.values import Constant, Graph, Input, Value, constant
from erased.layout import Layout, as_integers, layout_of
from erased.naming import public
from erased.ops.definition import Definition, find_definition
from erased.ops.intake import as_plannable
from erased.ops.registry import check_results
from erased.program.accepts import (
    Wanted,
    as_requirements,
    as_wanted,
    check_inputs,
    check_requirements,
)
from erased.program.builder import Builder
from erased.program.compiled import NAME, CompileOptions, FreeProgramPlan, ProgramPlan
from erased.program.constants import Constants, called_inputs, frozen, with_constants
from erased.program.instructions import Instruction, label, pick, relabelled, value_numbers, walk
from erased.program.nests import as_structure, map_results

MAX_INSTRUCTIONS = 100_000


@public
@dataclass(frozen=True, repr=False)
class Program:
    """A graph of ops. Values `0..input_count - 1` are the inputs, and each result appends one.

    `accepts` has the (shape, dtype) that each input needs, if any; an extent of None is free.
    `requires` has dims that must not be negative, such as `er.dim(0, 0) - 2`.
    `structure` is how `restore` nests the results: tuples, lists and dicts of their positions.

    Raises `ProgramError` if an instruction or an output names a value that is not there yet.

    >>> square = er.Program(1, [er.Instruction("multiply", [0, 0])], [1])
    >>> square.compile(er.Layout("f8", (3,)))(np.arange(3.0))
    array([0., 1., 4.])
    """

    input_count: int
    instructions: Sequence[Instruction]
    outputs: Sequence[int]
    accepts: Sequence[Wanted] | None = field(default=None, compare=False, kw_only=True)
    requires: Sequence[Dim] = field(default=(), compare=False, kw_only=True)
    structure: Any = field(default=None, compare=False, kw_only=True)
    _traced: ClassVar[Builder | None] = (
        None  # a trace leaves the graph that it built on its program
    )

    def __post_init__(self) -> None:
        (count,) = value_numbers([self.input_count], "Program: input_count")
        if not isinstance(self.instructions, list | tuple):
            raise ProgramError(
                f"Program: instructions needs a list; got {type(self.instructions).__name__}"
            )
        if len(self.instructions) > MAX_INSTRUCTIONS:
            raise ProgramError(
                f"a program may have at most {MAX_INSTRUCTIONS} instructions; got "
                f"{len(self.instructions)}"
            )
        object.__setattr__(self, "input_count", count)
        object.__setattr__(self, "instructions", tuple(self.instructions))
        object.__setattr__(self, "outputs", value_numbers(self.outputs, "Program: outputs"))
        object.__setattr__(self, "accepts", as_wanted(self.accepts, count))
        object.__setattr__(self, "requires", as_requirements(self.requires))
        if not self.outputs:
            raise ProgramError("Program: outputs needs at least one value; got none")
        object.__setattr__(self, "structure", as_structure(self.structure, len(self.outputs)))
        counted = True  # until a registered op, whose results only its shapes can number
        for index, instruction in enumerate(self.instructions):
            if not isinstance(instruction, Instruction):
                raise ProgramError(
                    f"instruction {index} needs to be an Instruction; got {instruction!r}"
                )
            try:
                if counted:
                    pick(range(count), instruction.inputs, "inputs")
                if "." in instruction.op:
                    counted = False
                else:
                    definition = find_definition(instruction.op)
                    definition.bind(len(instruction.inputs), instruction.attrs)
                    count += definition.result_count
            except ErasedError as error:
                raise relabelled(error, label(index, instruction)) from None
        if counted:
            pick(range(count), self.outputs, "Program: outputs")

    def __reduce__(self) -> tuple[Any, ...]:
        more: Any = {"requires": self.requires} if self.requires else {}
        make = functools.partial(Program, accepts=self.accepts, structure=self.structure, **more)
        return make, (self.input_count, self.instructions, self.outputs)

    def __repr__(self) -> str:
        sizes = self.input_count, len(self.instructions), len(self.outputs)
        return "<Program: {} inputs, {} instructions, {} outputs>".format(*sizes)

    def __str__(self) -> str:
        lines = [f"program({', '.join(f'%{n}' for n in range(self.input_count))}):"]
        counted, first = True, self.input_count
        for index, instruction in enumerate(self.instructions):
            # After a registered op, with its unknown number of results, only instructions count.
            made = 1 if "." in instruction.op else find_definition(instruction.op).result_count
            name = ", ".join([f"%{first + n}" for n in range(made)]) if counted else f"#{index}"
            counted, first = counted and "." not in instruction.op, first + made
            lines.append(
                f"  {name} = {instruction}{instruction.source and '  # '}{instruction.source}"
            )
        return "\n".join([*lines, f"  return {', '.join(f'%{n}' for n in self.outputs)}"])

    def restore(self, results: Any) -> Any:
        """What `run` or a compiled plan gave, nested as `structure` says.

        A traced program so gives what its function returned. With no structure, it is a tuple.
        """
        flat = results if type(results) is tuple else (results,)
        if len(flat) != len(self.outputs):
            raise ArityError(f"restore needs {len(self.outputs)} result(s); got {len(flat)}")
        return flat if self.structure is None else map_results(flat.__getitem__, self.structure)

    def _check_arity(self, count: int) -> None:
        if count != self.input_count:
            raise ArityError(f"the program needs {self.input_count} input(s); got {count}")

    def compile(
        self, *inputs: Operand, out: Any = None, inplace: InPlace = None,
        unaligned: Sequence[int] = (), constants: Mapping[int, Any] | None = None,
    ) -> Plan:  # fmt: skip
        """One plan for the whole program, given an array or a `Layout` for each input.

        A layout may have free extents, and then the plan takes any. The inputs whose numbers are
        in `unaligned` may be at any address. `constants` has arrays for some inputs, by their
        numbers. The plan copies those, and its calls leave them out, as `inputs` may.
        """
        fixed = frozen(constants, self.input_count, NAME)
        inputs = tuple(called_inputs(inputs, fixed, self.input_count, NAME))
        inplace = as_inplace(inplace, len(self.outputs), self.input_count, NAME)
        unaligned = as_integers(unaligned, f"{NAME}: unaligned")
        if not fixed.keys().isdisjoint(inplace.values()):
            raise InvalidValueError(f"{NAME}: inplace cannot overwrite a constant; got {inplace}")
        if not set(unaligned) <= set(range(self.input_count)) - set(inplace.values()):
            raise InvalidValueError(
                f"{NAME}: unaligned needs the numbers of inputs (below {self.input_count}) that "
                f"are not overwritten; got {unaligned}"
            )
        return self._compile(inputs, out, CompileOptions(inplace, unaligned, fixed))

    def _compile(
        self, inputs: Sequence[Operand], out: Any, options: CompileOptions,
        show: Callable[[str, Any], None] = lambda *_: None,
    ) -> Plan:  # fmt: skip
        wheres = [f"{NAME}: input {index}" for index in range(len(inputs))]
        layouts = [
            x if is_free(x) else layout_of(x, w) for x, w in zip(inputs, wheres, strict=True)
        ]
        check_inputs(self.accepts, with_constants(layouts, options.constants))
        outs = out if isinstance(out, tuple | list) else [out]
        if any(map(is_free, [*layouts, *outs])):
            return FreeProgramPlan(self, layouts, out, options)
        graph, captured = self._graph(layouts, options.constants)
        layouts += [layout_of(array, "constant") for array in captured]
        compiled = compile_graph(graph, Operands(NAME, layouts, out, *options.in_calls()), show)
        plan = late(ProgramPlan.__new__, ProgramPlan)
        plan._load(self, compiled, captured, options)
        return plan

    def _graph(self, layouts: Sequence[Layout], constants: Constants) -> tuple[Graph, list[Array]]:
        """Return the graph for these inputs, and the captured arrays that are its other inputs."""
        builder = self._traced
        if is_recording() or constants or not (builder and builder.serves(layouts)):
            builder = Builder()
            fixed = {n: constant(array) for n, array in constants.items()}
            builder.values += with_constants([*map(builder.input, layouts)], fixed)
            walk(self.instructions, builder.values, lambda _, *use: builder.add(*use))
            check_requirements(self.requires, builder.values)
        return builder.graph(self.instructions, self.outputs), builder.captured

    def _passes(self, *inputs: Operand, inplace: InPlace = None) -> Listing:
        """Return the graph after each pass, for those who work on the compiler to print."""
        listing = Listing()
        inplace = as_inplace(inplace, len(self.outputs), len(inputs), NAME)
        self._compile(inputs, None, CompileOptions(inplace, (), {}), listing.show)
        return listing

    def run(self, *arrays: Any, executor: Executor | None = None) -> Any:
        """Run op by op, on `executor` or the active one, freeing each value after its last use."""
        self._check_arity(len(arrays))
        executor = chosen(executor)
        inputs = [as_plannable(array, f"input {index}") for index, array in enumerate(arrays)]
        check_inputs(self.accepts, inputs)
        metas: list[Value] = [Input(as_dtype(array.dtype), array.shape, ()) for array in inputs]
        held = [executor.upload(array) for array in inputs]
        last_use = {n: index for index, step in enumerate(self.instructions) for n in step.inputs}
        last_use.update(dict.fromkeys(self.outputs, len(self.instructions)))

        def visit(
            index: int, op: Definition, operands: list[Value], attributes: tuple[Any, ...]
        ) -> list[Value]:
            numbers, first = self.instructions[index].inputs, len(held)
            values = [
                executor.upload(x.array) if isinstance(x, Constant) else value
                for x, value in zip(operands, pick(held, numbers, "inputs"), strict=True)
            ]
            if op.name == "dynamic_truncate":  # the one op whose shape depends on data
                operands[1] = constant(as_plannable(executor.download(values[1]), "size"))
            outputs = [(x.shape, x.dtype) for x in op.results(operands, attributes)]
            if op.name == "constant":
                held.append(executor.upload(op.call((), attributes, None, None)))
            else:
                request = Request(op.name, values, op.named(attributes), outputs)
                held.extend(submit(executor, request))
            for number in (*numbers, *range(first, len(held))):
                if isinstance(number, int) and last_use.get(number, index) == index:
                    held[number] = None
            return [Input(dtype, shape, ()) for shape, dtype in outputs]

        walk(self.instructions, metas, visit)
        check_requirements(self.requires, metas)
        expected = [(x.shape, x.dtype) for x in pick(metas, self.outputs, "Program: outputs")]
        executor.flush()
        results: list[Array] = []
        seen: set[int] = set()
        for number in self.outputs:
            array = as_ndarray(executor.download(held[number]), "a downloaded value")
            results.append(array.copy() if number < self.input_count or number in seen else array)
            seen.add(number)
        checked = check_results(results, expected, f"download from executor {executor.card.name!r}")
        return checked[0] if len(checked) == 1 else checked
