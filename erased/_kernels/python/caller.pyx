"""The quick paths of a fused function: to a cached plan, and to the plain function."""

cimport cython

from erased._kernels.python.cache cimport PlanCache
from erased._kernels.python.dispatch cimport is_plannable
from erased._kernels.python.outline cimport FIXED, HIDDEN, Outline, are_same, new_outline
from erased._kernels.python.plan cimport Plan
from erased._kernels.runtime.context cimport limit_of
from erased._kernels.runtime.system cimport nanoseconds

from erased.errors import ErasedError

cdef enum:
    KEPT_LAYOUTS = 64
    KEPT_VARIANTS = 64  # for one set of layouts

# A plain call that is this much longer than the first was has other work to do.
cdef double LONGER = 4, LONGER_BY = 300e3


@cython.final
cdef class Variant:
    """What is known of calls with one outline; or, among the `pinned`, with the same numbers too.

    It has a `plan`, and the `results` to make of what that gives, unless those are the same. Or it
    has the `reason` that Python must run, and maybe the `error` that a trace met. With neither, it
    has only had `sightings`. Another thread may set these at any time, to an equal effect.
    """

    cdef list key
    cdef public list pinned
    cdef public Plan plan
    cdef public object results, reason, error
    cdef public bint takes_out, did_arithmetic, is_long
    cdef public Py_ssize_t sightings


@cython.final
cdef class Verdict:
    """How calls with such arguments are best run, when Python must be."""

    cdef public bint is_plain, has_no_plan
    cdef public double credit, time
    cdef public Py_ssize_t calls


cdef object no_variants(arrays, details):
    return []


cdef object no_verdict(arrays, details):
    return Verdict()


cdef object NO_VARIANTS = no_variants, NO_VERDICT = no_verdict


cdef Variant find(list variants, list key):
    """A new one, if need be."""
    cdef Variant variant
    for variant in tuple(variants):  # another thread may change the list
        if are_same(variant.key, key):
            return variant
    variant = Variant()
    variant.key = key
    variants[:] = [variant, *variants[:KEPT_VARIANTS - 1]]
    return variant


cdef class Caller:
    """A subclass supplies the slow paths: `_learn`, `_unoutlined`, `_refused`, `_after_error`,
    `_aside`, `_in_order` and `_run_python`."""

    cdef PlanCache variants, verdicts
    cdef dict known_code
    cdef bint ran_python  # last time
    cdef public object _function, _plain, _reader
    cdef public frozenset _static  # names and positions
    cdef public bint _overwrites  # so the order of inputs matters
    cdef public bint _has_out, _has_ctx  # as parameters of its own

    def __cinit__(self):
        self.variants, self.verdicts = PlanCache(KEPT_LAYOUTS), PlanCache(KEPT_LAYOUTS)
        self.known_code = {}

    def _outline(self, tuple args, dict named):
        return self.outline(args, named)

    def _variant(self, Outline outline not None, tuple inputs):
        return self.variant(outline, inputs, ())

    cdef Outline outline(self, tuple args, dict named):
        """Of the function, then of the arguments, then of their names."""
        cdef Outline outline = new_outline(self._reader, self.known_code)
        cdef Py_ssize_t position = 0
        cdef tuple names = tuple(named) if named else ()
        if not outline.add(self._function, FIXED | HIDDEN, 0):
            return outline
        outline.tokens.append(len(args) + len(names))
        for argument in args + tuple(named.values()) if named else args:
            is_static = self._static and (
                position if position < len(args) else names[position - len(args)]
            ) in self._static
            if not outline.add(argument, FIXED | HIDDEN if is_static else 0, 0):
                return outline
            position += 1
        outline.tokens.extend(names)
        return outline

    cdef Verdict verdict(self, tuple args, dict named):
        """Arrays count by layout, integers by size, flags by value, and all else by type."""
        cdef tuple given = args + tuple(named.values()) if named else args
        sizes = [x.bit_length() for x in given if type(x) is int or type(x) is bool]
        return self.verdicts.get(NO_VERDICT, given, sizes)

    cdef Variant variant(self, Outline outline, tuple inputs, tuple dests):
        """Counts as a sighting."""
        cdef list variants = self.variants.get(NO_VARIANTS, inputs + dests, len(dests))
        cdef Variant variant = find(variants, outline.tokens)
        if variant.plan is None and variant.reason is None and variant.pinned is None:
            self._learn(variant, outline, dests, False)
        if variant.pinned is not None:
            with cython.critical_section(variant):
                variants = variant.pinned
            variant = find(variants, outline.numbers)
            if variant.plan is None and variant.reason is None:
                self._learn(variant, outline, dests, True)
        return variant

    def __call__(self, *args, **named):
        out = named.pop("out", None) if named and not self._has_out else None
        ctx = named.pop("ctx", None) if named and not self._has_ctx else None
        return self.call(args, named, out, ctx)

    def _call(self, tuple args, dict named, out, ctx):
        return self.call(args, named, out, ctx)

    cdef object call(self, tuple args, dict named, out, ctx):
        cdef int limit = limit_of(ctx)
        cdef Verdict verdict = self.verdict(args, named) if self.ran_python else None
        if self._overwrites and len(named) > 1:
            named = self._in_order(named)
        if verdict is not None and verdict.has_no_plan:
            return self.run_python(verdict, args, named, out, ctx)
        cdef Outline outline = self.outline(args, named)
        if outline.obstacle is not None:
            return self._unoutlined(outline.obstacle, args, named, out, ctx)

        cdef tuple dests = ()
        cdef tuple inputs = tuple(outline.inputs)
        if outline.hidden:
            inputs += tuple(outline.hidden)
        if out is not None:
            dests = tuple(out) if isinstance(out, (tuple, list)) else (out,)
            for dest in dests:
                if not is_plannable(dest):
                    return self._aside(args, named, out, ctx)
        cdef Variant variant = self.variant(outline, inputs, dests)
        cdef Plan plan
        with cython.critical_section(variant):
            plan, arrange = variant.plan, variant.results
        if variant.error is not None:
            return self._after_error(variant, args, named, out, ctx)
        if plan is None:
            return self._with_python(args, named, out, ctx, variant.reason is not None)
        if out is not None and not variant.takes_out:
            return self._aside(args, named, out, ctx)
        self.ran_python = False
        try:
            results = plan.replay(None if out is None else plan.as_dests(dests), inputs, limit)
        except ErasedError as error:
            refusal = error
        else:
            if out is not None:
                return out
            if arrange is None:
                return results
            return arrange((results,) if plan.dest_count == 1 else results, inputs)
        return self._refused(refusal, variant, args, named, out, ctx)

    cpdef object _with_python(self, tuple args, dict named, out, ctx, bint has_no_plan):
        cdef Verdict verdict = self.verdict(args, named)
        self.ran_python, verdict.has_no_plan = True, has_no_plan
        return self.run_python(verdict, args, named, out, ctx)

    cdef object run_python(self, Verdict verdict, tuple args, dict named, out, ctx):
        if not verdict.is_plain or out is not None or self._overwrites:
            return self._run_python(verdict, args, named, out, ctx)
        cdef double start = nanoseconds()
        results = self._plain(*args, **named) if named else self._plain(*args)
        cdef double time = nanoseconds() - start
        verdict.time = verdict.time or time
        verdict.is_plain = time < LONGER * verdict.time + LONGER_BY
        return results
