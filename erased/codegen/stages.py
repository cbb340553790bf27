"""Cuts a formula into runs that become machine code, and the block loops between them."""

import functools
import platform
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from erased._kernels.runtime.machine import SIMD_LEVEL
from erased.codegen.conversions import kind_of
from erased.codegen.loop import Access, Loop, Options, emit, lane_of
from erased.codegen.lowering import lane_bytes, lower
from erased.codegen.target import Target
from erased.codegen.vectors import EACH_CALL, EACH_ELEMENT, NoLowering, VectorOp, Vectors
from erased.formulas.ir import Formula, Operation
from erased.formulas.narrowing import narrow
from erased.op_table import INTEGER

NEVER, IF_FASTER, ALWAYS = range(3)
SHORT_LINES, MEDIUM_LINES, LONG_LINES = range(3)
_BLOCK_COST = 2.5  # a block loop's loads and store, as instructions
_LEEWAY = 1.4  # block loops also have spills, and loads of constants
_SLOW_LENGTH = 8  # an operation of more instructions leaves memory idle, and so prefetches
_MAX_SCRATCH_BYTES = 1 << 17  # of a thread's workspace
_LISTED_OPS = 8


class Setting(NamedTuple):
    """How a formula's operands lie, which is all that its program depends on."""

    sizes: tuple[int, ...]  # of the inputs' items
    accesses: tuple[tuple[int, bool, bool], ...]  # an `Access` for each output, then each input
    # How each result is stored: None if it may be computed in its output. Otherwise that is after
    # all reads, by "copy" or "stream".
    deferred: tuple[str | None, ...]
    emits: int = NEVER
    line: int = MEDIUM_LINES
    is_tiled: bool = False  # within a loop over tiles, of arrays beyond L2


@dataclass(frozen=True, eq=False)
class EmittedRun:
    """An emitted loop, and the values of the formula that it writes and reads."""

    loop: Loop
    options: Options
    lookahead_step: int
    outputs: tuple[int, ...]
    inputs: tuple[int, ...]
    ops: tuple[str, ...]

    def __str__(self) -> str:
        more = f", ... {len(self.ops)} in all" * (len(self.ops) > _LISTED_OPS)
        return f"machine code ({', '.join(self.ops[:_LISTED_OPS])}{more})"


@functools.cache
def native_target() -> Target | None:
    """Return the back end for this process's SIMD level, if there is one."""
    if SIMD_LEVEL == "x86-64-v4":
        from erased.codegen.avx512 import Avx512

        return Avx512()
    if SIMD_LEVEL == "x86-64-v3":
        from erased.codegen.avx2 import Avx2

        return Avx2()
    from erased.codegen.neon import Neon

    return Neon() if platform.machine().lower() in ("aarch64", "arm64") else None


class _Trial(NamedTuple):
    """What lowering one operation has shown: its instructions, and whether it has rare cases."""

    length: int
    has_doubts: bool


@functools.cache
def _tried(
    target: Target, op: str, source: str, dtype: str, arity: int, last: str
) -> _Trial | None:
    """Lower one operation. Its `last` operand is "varying", "uniform" or a "positive" number."""
    if not dtype:  # a check
        return None
    lane = lane_bytes(op, source, dtype)
    v = Vectors(target.for_lanes(lane), lane)
    args = [v.add(VectorOp("load", (), (n, 0)), EACH_ELEMENT) for n in range(arity)]
    if last != "varying":
        size = kind_of(source).size
        args[-1] = v.integer(7, size) if last == "positive" else v.add(VectorOp("", ()), EACH_CALL)
    before = v.rates.count(EACH_ELEMENT)
    try:
        lower(v, op, source, dtype, args)
    except NoLowering:
        return None
    return _Trial(v.rates.count(EACH_ELEMENT) - before, bool(v.doubts))


def _kind(operand: Operation, is_uniform: bool = False) -> str:
    if operand.op == "constant" and operand.dtype in INTEGER and operand.number() > 0:
        return "positive"
    return "uniform" if is_uniform or operand.op == "constant" else "varying"


def _trials(
    target: Target, formula: Formula, values: Sequence[int], setting: Setting
) -> dict[int, _Trial | None]:
    """Try each of these values of a hoisted formula. None means that a block loop must make it."""
    found, inputs = {}, setting.accesses[len(formula.results) :]
    for value in values:
        op, dtype, args, _ = formula.code[value]
        last = args[-1]
        is_uniform = not inputs[last][0] if last < len(inputs) else last < formula.loop_start
        kind = _kind(formula.code[last], is_uniform)
        found[value] = _tried(target, op, formula.code[last].dtype, dtype, len(args), kind)
    return found


def _grouped(formula: Formula, values: Sequence[int], emitted: Collection[int]) -> list[list[int]]:
    """Order `values` as lists: one for each that is not `emitted`, and runs of those that are.

    Block loops go in as few rounds as they can. Each other operation waits for the last run before
    its first use, so that little is stored.
    """
    code, rounds = formula.code, dict[int, int]()
    for value in values:  # a run has an even number, and block loops an odd one
        earliest = max([rounds.get(x, 0) for x in code[value].args])
        rounds[value] = earliest + (earliest % 2 == (value in emitted))
    last = max(rounds.values(), default=0)
    latest = dict.fromkeys(values, last + last % 2)
    for value in reversed(values):
        if value in emitted:
            rounds[value] = latest[value] - latest[value] % 2
        for arg in code[value].args:
            latest[arg] = min(latest.get(arg, 0), rounds[value])
    groups: dict[tuple[int, int], list[int]] = {}
    for value in values:
        groups.setdefault((rounds[value], 0 if value in emitted else value), []).append(value)
    return [groups[key] for key in sorted(groups)]


def _formula_of(
    formula: Formula, values: Sequence[int], results: Sequence[int]
) -> tuple[Formula, list[int]]:
    """Return the formula of some of a formula's values, and the values that are its inputs."""
    code, inside = formula.code, set(values)
    used = [*[x for value in values for x in code[value].args], *results]
    outside = list(dict.fromkeys([x for x in used if x not in inside]))
    inputs = [x for x in outside if code[x].op != "constant"]
    order = [*inputs, *[x for x in outside if code[x].op == "constant"], *values]
    numbers = {old: new for new, old in enumerate(order)}
    operations = [Operation("input", code[x].dtype, (), n) for n, x in enumerate(inputs)]
    operations += [
        Operation(op, dtype, tuple(map(numbers.__getitem__, args)), literal)
        for op, dtype, args, literal in map(code.__getitem__, order[len(inputs) :])
    ]
    run = Formula(tuple(operations), tuple(map(numbers.__getitem__, results)))
    return narrow(run) if any(x.dtype in INTEGER for x in operations) else run, inputs


def _run(
    formula: Formula, setting: Setting, values: Sequence[int], outputs: Sequence[int],
    options: Options, is_part: bool = False,
) -> EmittedRun | None:  # fmt: skip
    """Emit the loop of some values, or return None if block loops would do them sooner."""
    target, code, count = native_target(), formula.code, len(formula.results)
    assert target
    part, inputs = _formula_of(formula, values, outputs)
    sizes = {x: kind_of(code[x].dtype).size for x in (*inputs, *outputs)}
    given = [Access(*x) for x in setting.accesses]
    accesses = [Access(sizes[x]) for x in outputs] if is_part else given[:count]
    accesses += [
        given[count + x] if code[x].op == "input" else Access(sizes[x] * (x >= formula.loop_start))
        for x in inputs
    ]
    trials, lane = _trials(target, formula, values, setting), lane_of(part)
    is_slow = any(trial and trial.length > _SLOW_LENGTH for trial in trials.values())
    options = options._replace(
        lookaheads=2 * (is_slow and setting.is_tiled),
        streams=options.streams and accesses[0].step == lane,
        short_rows=setting.line == SHORT_LINES,
    )
    accesses[0] = accesses[0]._replace(is_fetched=accesses[0].is_fetched and not options.streams)
    accesses += [Access(lane, True, True)] * options.lookaheads
    try:
        loop = emit(target, part, accesses, options)
    except NoLowering:  # the run's widest lane has chosen another target than a trial's did
        return None
    in_blocks = sum([
        (_BLOCK_COST + (trial.length if trial else 0)) / target.vector_bytes
        * max([kind_of(code[x].dtype).size for x in (value, *code[value].args)])
        for value, trial in trials.items()
    ])  # fmt: skip
    gains = loop.cost < _LEEWAY * in_blocks or _gains_anyway(setting)
    if not gains or loop.scratch_bytes > _MAX_SCRATCH_BYTES:
        return None
    names = tuple([code[x].op for x in values])
    return EmittedRun(loop, options, lane, tuple(outputs), tuple(inputs), names)


def _gains_anyway(setting: Setting) -> bool:
    """Return whether machine code saves a copy of an input, or a call for each short row."""
    steps = [step for step, _, _ in setting.accesses[len(setting.deferred) :]]
    is_stepped = any(step not in (0, size) for step, size in zip(steps, setting.sizes, strict=True))
    return is_stepped or setting.line == SHORT_LINES or setting.emits == ALWAYS


def is_all_emitted(formula: Formula) -> bool:
    """Return whether machine code can do each of a formula's operations, for any operands."""
    target, code = native_target(), formula.code
    return target is not None and bool(formula.results) and all(
        _tried(target, x.op, code[x.args[-1]].dtype, x.dtype, len(x.args), _kind(code[x.args[-1]]))
        for x in code if x.args
    )  # fmt: skip


def cut(formula: Formula, setting: Setting) -> tuple[list[EmittedRun | int], bool]:
    """Return the stages of a hoisted formula's loop: runs, and values that a block loop makes.

    Also return whether the one stage is a run that writes the outputs itself.
    """
    target, code, results = native_target(), formula.code, formula.results
    values = [n for n in range(formula.loop_start, len(code)) if code[n].args]
    if not (target and results and values):
        return [], False
    trials, least = _trials(target, formula, values, setting), 2 - _gains_anyway(setting)
    in_place, streams = "copy" in setting.deferred, "stream" in setting.deferred
    is_real = not code[results[0]].dtype.startswith("complex")  # and so aligned to its size
    if (
        all(trial and not (in_place and trial.has_doubts) for trial in trials.values())
        and all(code[x].op != "input" for x in results)
        and (not streams or (setting.line == LONG_LINES and len(results) == 1 and is_real))
    ):
        whole = len(values) >= least and _run(
            formula, setting, values, results, Options(in_place, streams)
        )
        return ([whole], True) if whole else ([], False)
    emitted = {value for value, trial in trials.items() if trial and not trial.has_doubts}
    groups = _grouped(formula, values, emitted)
    places = {value: place for place, group in enumerate(groups) for value in group}
    shared = {x for n in values for x in code[n].args if places.get(x) != places[n]}.union(results)
    stages: list[EmittedRun | int] = []
    for group in groups:
        outputs = [x for x in group if x in shared]
        is_run = group[0] in emitted and len(group) >= 2 - (setting.emits == ALWAYS)
        run = is_run and _run(formula, setting, group, outputs, Options(), True)
        stages += [run] if run else group
    return stages, False
