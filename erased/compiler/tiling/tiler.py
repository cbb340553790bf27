"""The pass that replaces each group of large tasks by loops over its tiles."""

import math

from erased._kernels.python.recorder import is_recording
from erased._kernels.runtime.machine import TUNING
from erased.compiler.tasks import Task, TaskList, Temporaries, copying
from erased.compiler.tiling import loops, sizes
from erased.compiler.tiling.bounds import TileBounds, Unfit
from erased.compiler.tiling.feeding import feed_reductions, terms_for
from erased.compiler.tiling.groups import GroupFinder, Member, TileGroup, has_large_work
from erased.context import get_num_threads
from erased.geometry.boxes import moving
from erased.layout import Shape
from erased.primitives.elementwise import Map
from erased.primitives.movement import Copy
from erased.primitives.reduction import Reduce

_PROBE_LENGTH = 8  # of the tile on which halos are measured
_PLAIN_TILE_BYTES = 44 << 10  # with no halo to share out, a tile is best kept near L1
_LOCAL_BYTES = 1 << 19  # of all the temporaries that a tile has at once
_BANDS_IN_CACHE = 6  # each thread's share of two tiles in place, and of what those read
_FOLDED_ROW_BYTES = 256  # shorter rows are not folded from registers
_LEAST_BANDS = 4  # with fewer tiles in place, a whole temporary costs no more


def _halos(group: TileGroup) -> dict[Member, list[float]]:
    """Measure, on one central tile, how much further than the sink each member of a stencil must
    compute along each loop."""
    rank, box = len(group.shape), []
    for axis, n in enumerate(group.shape):
        length = min(n, _PROBE_LENGTH) if axis in group.loops else n
        box.append(moving((n - length) // 2, (n + length) // 2, axis, axis in group.loops, rank))
    halos = {member: [0.0] * rank for member in group.members if member.seams is None}
    for member, made in TileBounds(group, tuple(box), (1,) * rank).boxes.items():
        for start, stop, steps in [x for each in made for x in each if member in halos]:
            moved = sum([abs(n) * (x.stop - x.start - 1) for n, x in zip(steps, box, strict=False)])
            for k in [k for k, step in enumerate(steps) if step]:
                halos[member][k] = max(halos[member][k], (stop - start - 1 - moved) / abs(steps[k]))
    return halos


def _most_alive(group: TileGroup) -> int:
    """Count the temporaries that a tile holds at once, at most."""
    alive, most = set[tuple[Member, int]](), 1
    for member in group.members:
        alive |= {(read.producer, read.result) for read in member.reads.values()}
        most, alive = max(most, len(alive)), {x for x in alive if x[0] is not member}
    return most


def _repeats(shape: Shape, lengths: Shape, halo: list[float]) -> float:
    """Estimate how often tiles of these `lengths` compute each element of a member."""
    axes = zip(shape, lengths, halo, strict=True)
    return math.prod([(1 + h / length) / (1 + h / extent) for extent, length, h in axes])


def _tile_size(group: TileGroup, halos: dict[Member, list[float]]) -> sizes.TileSize:
    """Choose the tile. Where halos would repeat too much work, try a larger one. Failing that, the
    last member that repeats too much is refused, and so stored."""
    widest = list(map(max, zip(*halos.values(), strict=True)))
    goals = [sizes.cached_tile_bytes(), 2 * sizes.cached_tile_bytes(), sizes.largest_tile_bytes()]
    if not group.is_stencil:
        goals = [min(goals[0], _PLAIN_TILE_BYTES, _LOCAL_BYTES // _most_alive(group))]
    for goal in goals:
        if not (
            size := sizes.choose_lengths(group.shape, group.loops, group.accesses, goal, widest)
        ):
            raise Unfit
        wasteful = [
            x for x in halos
            if _repeats(group.shape, size.lengths, halos[x]) > loops.max_repeats(group, x)
        ]  # fmt: skip
        if not wasteful:
            return size
    raise Unfit(wasteful[0])


def _independent(group: TileGroup, keeper: loops.BitKeeper, size: sizes.TileSize) -> Task:
    """Return the loops over tiles that can run in any order, or raise `Overwrites`."""
    programs = [loops.TileProgram(kind, keeper) for kind in loops.cover(group, size.lengths)]
    for program in programs:
        program.check_independence()
    return loops.in_sequence(programs, tile) if size.is_shared else loops.in_parallel(programs)


def _is_better_fed(group: TileGroup) -> bool:
    """Return whether a group is a formula and its reduction, which feeding does better: by reading
    memory in order where tiles would be columns, or by keeping the values in registers."""
    sink, producer, widest = group.members[0], group.members[-1], max(group.accesses)
    if not (
        len(group.members) == 2 and isinstance(sink.work, Reduce) and isinstance(producer.work, Map)
    ):
        return False
    if all(widest.step(k) * group.shape[k] < widest.nbytes for k in group.loops):
        return True
    (read,), (made, *_) = sink.task.sources, producer.task.dests
    return bool(
        producer.is_local[0] and producer.place + 1 == sink.place and read == made
        and read.size * sink.work.dtype.itemsize >= _FOLDED_ROW_BYTES * sink.task.dests[0].size
        and terms_for(producer.work.formula, sink.work, read)
    )  # fmt: skip


def _tiled(group: TileGroup, temporaries: Temporaries) -> list[Task]:
    """Return the tasks that replace a group, or raise `Unfit`."""
    sink, widest = group.members[0], max(group.accesses)
    if _is_better_fed(group):
        raise Unfit(sink)
    halos = _halos(group) if group.is_stencil else {}
    size, keeper, dests = _tile_size(group, halos), loops.BitKeeper(group), sink.task.dests
    try:
        return [_independent(group, keeper, size)]
    except loops.Overwrites:
        axis = max(group.loops, key=lambda axis: dests[0].strides[axis])
    band_bytes = get_num_threads() * TUNING.cache_bytes // _BANDS_IN_CACHE
    rows = band_bytes * group.shape[axis] // widest.nbytes
    rows = max([1, rows, *[math.ceil(2 * halo[axis]) for halo in halos.values()]])
    while _LEAST_BANDS * rows <= group.shape[axis]:
        if tasks := loops.in_place(group, keeper, axis, rows, temporaries):
            return tasks
        rows *= 2
    if isinstance(sink.work, Copy):
        raise Unfit(sink)
    sink.task = sink.task._replace(dests=[temporaries.like(x, x.shape) for x in dests])
    return [_independent(group, keeper, size), *map(copying, dests, sink.task.dests)]


def tile(program: TaskList) -> TaskList:
    """Try each large task as a sink, last first. A member that makes its group unfit is stored
    whole, and the group is found again without it."""
    if len(program.tasks) < 2 or is_recording():  # tiles are chosen for known extents alone
        return program
    if sum(map(has_large_work, program.tasks)) < 2:
        return feed_reductions(program)
    finder, made, temporaries = GroupFinder(program), {}, Temporaries(program.temporaries)
    for place in reversed(range(len(program.tasks))):
        refused = set[int]()
        while group := finder.find(place, refused):
            places = [member.place for member in group.members]
            try:
                made[place] = _tiled(group, temporaries)
            except Unfit as unfit:
                earlier_half = places[(len(places) + 1) // 2 :]
                refused.update([unfit.member.place] if unfit.member else earlier_half)
            else:
                for replaced in places:
                    del finder.left[replaced]
    made.update({place: [task] for place, task in finder.left.items()})
    tasks = [task for place in sorted(made) for task in made[place]]
    return feed_reductions(program._replace(tasks=tasks, temporaries=temporaries))
