"""The quick path of a fused function: from nested arguments to a cached plan, and its replay."""

cimport numpy as cnp

from erased._kernels.python.cache cimport PlanCache
from erased._kernels.runtime.context cimport limit_of
from erased._kernels.python.dispatch cimport is_plannable, weak_scalar
from erased._kernels.python.plan cimport Plan

from erased.errors import OverlapError, ProgramError

cnp.import_array()

cdef enum:
    MAX_DEPTH = 32  # of nested arguments; a list may hold itself
    KEPT_TRACES = 64


cdef class Caller:
    """A subclass supplies the slow paths: `_build`, `_key`, `_leaf`, `_nested`, `_aside` and so on.

    Arguments become a list of arrays and an outline, which has in order: None for an array; "int"
    or "float" for a weak number, and "scalar" for NumPy's; (type, length) or (dict, keys) before a
    container's entries; and a list of one entry for anything that is fixed by the trace.

    `_build(arrays, (outline, outs))` gives a plan, and the nest of its results or None for one
    array. The last `outs` arrays are destinations.
    """

    cdef PlanCache plans
    cdef object build
    cdef public frozenset _static  # names and positions
    cdef public bint _overwrites  # so the order of inputs matters

    def __cinit__(self):
        self.plans, self.build, self._static = (
            PlanCache(KEPT_TRACES), type(self)._build, frozenset()
        )

    cdef object keys_of(self, mapping):
        keys = tuple(mapping)
        return keys if all(type(key) is str for key in keys) else self._key(keys)

    cdef bint flatten(self, argument, list arrays, list outline, int depth) except -1:
        """Returns False on meeting an array that a plan cannot stand in for."""
        kind = type(argument)
        if is_plannable(argument):
            arrays.append(argument)
            outline.append(None)
        elif kind is float or kind is int:
            item, role = weak_scalar(argument)
            arrays.append(item)
            outline.append("float" if role == "float" else "int")
        elif isinstance(argument, (tuple, list, dict)):
            if depth > MAX_DEPTH:
                raise ProgramError(f"a fused function's arguments may nest {MAX_DEPTH} deep")
            is_dict = isinstance(argument, dict)
            outline.append((dict, self.keys_of(argument)) if is_dict else (kind, len(argument)))
            for entry in argument.values() if is_dict else argument:
                if not self.flatten(entry, arrays, outline, depth + 1):
                    return False
        elif argument is None or kind is bool or kind is str:
            outline.append([argument])
        else:
            return self._leaf(argument, arrays, outline)
        return True

    def __call__(self, *args, out=None, ctx=None, **named):
        if self._overwrites and len(named) > 1:
            named = self._in_order(named)
        cdef list arrays = [], outline = [len(args), tuple(named) if named else None]
        cdef int limit = limit_of(ctx)
        cdef Py_ssize_t position = 0
        for argument in args + tuple(named.values()) if named else args:
            if self._static and (
                position if position < len(args) else outline[1][position - len(args)]
            ) in self._static:
                outline.append([argument if type(argument) is int else self._key(argument)])
            elif not self.flatten(argument, arrays, outline, 0):
                return self._inline(args, named, out, ctx)
            position += 1

        cdef tuple inputs = tuple(arrays), dests = ()
        if out is not None:
            dests = tuple(out) if isinstance(out, (tuple, list)) else (out,)
            for dest in dests:
                if not is_plannable(dest):
                    return self._aside(args, named, out, ctx)
        cdef Plan plan
        plan, nest = self.plans.get(
            self.build, inputs + dests, (outline, len(dests)), (self, args, named)
        )
        if out is None:
            results = plan.replay(None, inputs, limit)
            if nest is None:
                return results
            return self._nested(nest, (results,) if plan.dest_count == 1 else results)
        try:
            plan.replay(plan.as_dests(dests), inputs, limit)
        except OverlapError:
            pass
        else:
            return out
        return self._aside(args, named, out, ctx)
