"""erased.h in ctypes, for callers that have a foreign function interface but no C compiler."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

VERSION = 1 << 16 | 2
FREE_EXTENT = -1


class Tensor(ctypes.Structure):
    """ErasedTensor, with its nested structs written out."""

    _fields_ = (
        ("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32),
        ("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16), ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)), ("byte_offset", c_uint64),
    )  # fmt: skip


Task = ctypes.CFUNCTYPE(None, c_void_p, c_int32)
Run = ctypes.CFUNCTYPE(None, c_void_p, Task, c_void_p, c_int32)


class Pool(ctypes.Structure):
    """ErasedPool."""

    _fields_ = (("self", c_void_p), ("threads", c_int32), ("run", Run))


OPERANDS = c_void_p, c_uint32, c_void_p, c_int32, c_void_p, c_int32  # with the plan and version
Execute = ctypes.CFUNCTYPE(c_int32, *OPERANDS, c_int32, c_void_p, c_uint64, c_void_p)
ExecuteOn = ctypes.CFUNCTYPE(c_int32, *OPERANDS, POINTER(Pool), c_void_p, c_uint64, c_void_p)
Bind = ctypes.CFUNCTYPE(c_int32, *OPERANDS, POINTER(c_void_p), c_void_p)


class Plan(ctypes.Structure):
    """ErasedPlan."""

    _fields_ = (
        ("version", c_uint32), ("output_count", c_int32), ("input_count", c_int32),
        ("scratch_bytes", c_uint64), ("outputs", POINTER(Tensor)), ("inputs", POINTER(Tensor)),
        ("execute", Execute), ("internal", c_void_p), ("execute_on", ExecuteOn),
        ("scratch_for", ctypes.CFUNCTYPE(c_uint64, c_void_p, c_int32)), ("bind", Bind),
        ("release", ctypes.CFUNCTYPE(None, c_void_p, c_void_p)),
    )  # fmt: skip


def open_capsule(capsule):
    """The plan that a capsule points to. It keeps the capsule alive."""
    signature = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
    plan = Plan.from_address(
        signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"erased.plan")
    )
    plan.capsule = capsule
    return plan


def planned_tensors(plan):
    """A copy of the outputs' descriptors, followed by the inputs'."""
    tensors = plan.outputs[: plan.output_count] + plan.inputs[: plan.input_count]
    return (Tensor * len(tensors))(*tensors)
