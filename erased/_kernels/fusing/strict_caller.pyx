"""A call of a strict function, which finds its plan by its arguments alone."""

cimport cython
cimport numpy as cnp

cimport erased._kernels.fusing.references

import numpy as np

from erased._kernels.fusing.rules cimport Wrapper, is_python_number
from erased._kernels.fusing.template cimport Template
from erased._kernels.python.cache cimport PlanCache
from erased._kernels.python.dispatch cimport is_plannable, weak_scalar
from erased._kernels.python.plan cimport Plan
from erased._kernels.runtime.context cimport limit_of

from erased._kernels.python.cache import Hashed
from erased.errors import OverlapError, ProgramError

cnp.import_array()

cdef enum:
    KEPT_LAYOUTS = 64


def zipped(keys_and_values):
    return dict(zip(*keys_and_values))


@cython.final
cdef class ArgumentTemplate(Template):
    """The template of a strict call's arguments. It also accepts tuples, lists, slices and dicts.

    For any other value, `describe(value, position)` returns one of these pairs: "array" or "copy",
    and an ndarray; "constant", and the value; "traced", and None; or a callable that rebuilds a
    container or an object, and its entries.
    """

    cdef object describe
    cdef bint is_in_trace, hides
    cdef readonly list counted  # the operands that `inplace` counts: not static, and in no object

    cdef object role_of(self, number):
        role = Template.role_of(self, number)
        if role is None or type(number) is complex or type(number) is np.bool_:
            return None
        return "int" if type(number) is int else role

    cdef bint add_operand(self, token, operand) except -1:
        if not self.hides:
            self.counted.append(len(self.operands))
        return Template.add_operand(self, token, operand)

    cdef bint add_other(self, value, bint takes_numbers, int depth) except -1:
        kind = type(value)
        if kind is tuple or kind is list:
            return self.add_all(kind, value, takes_numbers, depth)
        if kind is slice:
            return self.add_all(slice, (value.start, value.stop, value.step), False, depth)
        if kind is dict:
            self.tokens += (Hashed(zipped), 2)
            return self.add_all(tuple, value, False, depth) and self.add_all(
                tuple, value.values(), takes_numbers, depth
            )
        kind, parts = self.describe(value, None if self.hides else len(self.counted))
        self.is_in_trace |= kind == "traced"
        if kind == "constant" or kind == "traced":
            return self.add_constant(Hashed(parts))
        if kind == "array" or kind == "copy":
            return self.add_operand(kind, parts)
        hid, self.hides = self.hides, self.hides or not isinstance(value, (tuple, dict))
        is_added = self.add_all(Hashed(kind), parts, takes_numbers, depth)
        self.hides = hid
        return is_added


cdef tuple inputs_of(Template template):
    return tuple([
        weak_scalar(x)[0] if is_python_number(x) else x if type(x) is cnp.ndarray else np.array(x)
        for x in template.operands
    ])


cdef class StrictCaller(Wrapper):
    """The base class of strict functions, which caches a plan for each kind of arguments.

    A subclass supplies `_describe`, `_in_order`, `_via_copy`, `_inside_trace`, `_overlap`, and
    `_tracer(operands, details, (self, template))`, which returns a `OnePlan`.
    """

    cdef PlanCache plans
    cdef public object _tracer
    cdef public frozenset _static  # names and positions
    cdef public bint _overwrites, _has_out, _has_ctx

    def __cinit__(self):
        self.plans = PlanCache(KEPT_LAYOUTS)

    cpdef ArgumentTemplate _template(self, tuple args, dict named):
        cdef ArgumentTemplate template = ArgumentTemplate()
        template.describe, template.counted = self._describe, []
        for key, value in (*enumerate(args), *named.items()) if named else enumerate(args):
            template.hides = key in self._static
            if not template.add(value, not template.hides, 0):
                raise ProgramError(f"{self!r} is not one plan: an argument nests too deep")
        return template

    cdef object traced(self, Template template, tuple inputs, dict named, tuple dests):
        details = len(dests), tuple(named), template.tokens
        return self.plans.get(self._tracer, inputs + dests, details, (self, template))

    def _plan_for(self, tuple args, dict named):
        cdef Template template = self._template(args, named)
        return self.traced(template, inputs_of(template), named, ())[0]

    def __call__(self, *args, **named):
        out = named.pop("out", None) if named and not self._has_out else None
        ctx = named.pop("ctx", None) if named and not self._has_ctx else None
        return self._call(args, self._in_order(named) if len(named) > 1 else named, out, ctx)

    cpdef object _call(self, tuple args, dict named, out, ctx):
        cdef int limit = limit_of(ctx)
        cdef tuple dests = (
            () if out is None else tuple(out) if isinstance(out, (tuple, list)) else (out,)
        )
        cdef ArgumentTemplate template = self._template(args, named)
        if template.is_in_trace:
            return self._inside_trace(args, named, out)
        for dest in dests:
            if not is_plannable(dest):
                return self._via_copy(args, named, out, ctx)
        cdef tuple inputs = inputs_of(template)
        cdef Plan plan
        plan, arrange, takes_out = self.traced(template, inputs, named, dests)
        if out is not None and not takes_out:
            return self._via_copy(args, named, out, ctx)
        try:
            results = plan.replay(None if out is None else plan.as_dests(dests), inputs, limit)
        except OverlapError as error:
            if out is None:
                raise self._overlap(error) from None
            return self._via_copy(args, named, out, ctx)
        if out is not None or arrange is None:
            return results if out is None else out
        return arrange((results,) if plan.dest_count == 1 else results, inputs)
