"""oneDNN's kernels, called through its C API.

The numeric constants are the values of the enums and macros in oneDNN 3's headers.
"""

import ctypes
import sys
from ctypes import byref, c_float, c_int, c_int64, c_void_p
from functools import partial
from pathlib import Path

import torch
from job import Call, Job, Kernel, select_passes

lib = ctypes.CDLL(str(next(Path(sys.prefix, "lib").glob("libdnnl.*"))))

# The engine kind, the stream flag, the data type and the propagation kind.
CPU, IN_ORDER, FLOAT32, TRAINING = 1, 1, 3, 64

# The roles of a primitive's arguments. DIFF means a gradient.
SRC, DST, DIFF_SRC, DIFF_DST = 1, 17, 129, 145

# For each op, oneDNN's eltwise algorithm and its parameters alpha and beta.
ELEMENTWISE: dict[str, tuple[int, float, float]] = {
    "ReLU": (0x20, 0, 0),
    "LeakyReLU": (0x20, 0.01, 0),
    "Tanh": (0x21, 0, 0),
    "ELU": (0x22, 1, 0),
    "CELU": (0x22, 1, 0),
    "Softplus": (0x27, 1, 0),
    "LogSigmoid": (0x27, -1, 0),
    "HardSigmoid": (0x28, 0.2, 0.5),
    "Sigmoid": (0x29, 0, 0),
    "Exponential": (0x2A, 0, 0),
    "GELUTanh": (0x2B, 0, 0),
    "SiLU": (0x2C, 1, 0),
    "QuickGELU": (0x2C, 1.702, 0),
    "ReLU6": (0x2F, 0, 6),
    "HardTanh": (0x2F, -1, 1),
    "GELU": (0x31, 0, 0),
    "Mish": (0x33, 0, 0),
    "HardSwish": (0x34, 1 / 6, 0.5),
}
SOFTMAX = {"Softmax": 0x30000, "LogSoftmax": 0x30001}


class Argument(ctypes.Structure):
    """The C struct dnnl_exec_arg_t."""

    _fields_ = [("role", c_int), ("memory", c_void_p)]


def version() -> str:
    lib.dnnl_version.restype = ctypes.POINTER(c_int)
    return ".".join(str(n) for n in lib.dnnl_version()[:3])


def create(function: str, *args: object) -> c_void_p:
    """Call a oneDNN constructor, and return the handle that it makes."""
    handle = c_void_p()
    if status := getattr(lib, "dnnl_" + function)(byref(handle), *args):
        raise RuntimeError(f"dnnl_{function} failed with status {status}")
    return handle


engine = create("engine_create", CPU, ctypes.c_size_t(0))
stream = create("stream_create", engine, IN_ORDER)


def kernel(j: Job) -> Kernel | None:
    """Set up the job, or return None if it is not a float32 op that oneDNN has."""
    if j.dtype != "float32" or j.op not in ELEMENTWISE | SOFTMAX:
        return None
    x, y, g, dx = (j.normal() for _ in range(4))
    dims = (c_int64 * 12)(*j.shape)
    md = create("memory_desc_create_with_strides", len(j.shape), dims, FLOAT32, None)

    def bind(description: c_void_p, tensors: dict[int, torch.Tensor]) -> Call:
        """Return a call of the described primitive on tensors, keyed by their roles."""
        arguments = (Argument * len(tensors))()
        for argument, (role, t) in zip(arguments, tensors.items(), strict=True):
            memory = create("memory_create", md, engine, c_void_p(t.data_ptr()))
            argument.role, argument.memory = role, memory
        primitive = create("primitive_create", description)
        call = partial(
            lib.dnnl_primitive_execute, primitive, stream, len(tensors), arguments
        )
        call.__dict__["tensors"] = tensors  # This keeps their memory alive.
        return call

    settings: tuple[object, ...]
    if j.op in SOFTMAX:
        family, algorithm, settings, read = "softmax", SOFTMAX[j.op], (1,), {DST: y}
    else:
        algorithm, alpha, beta = ELEMENTWISE[j.op]
        family, settings, read = "eltwise", (c_float(alpha), c_float(beta)), {SRC: x}
    name = family + "_{}_primitive_desc_create"
    forward = create(
        name.format("forward"), engine, TRAINING, algorithm, md, md, *settings, None
    )
    backward = create(
        name.format("backward"), engine, algorithm, md, md, md, *settings, forward, None
    )
    value = bind(forward, {SRC: x, DST: y})
    gradient = bind(backward, read | {DIFF_DST: g, DIFF_SRC: dx})
    return Kernel(select_passes(j, value, gradient), x, y)
