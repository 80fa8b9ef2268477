"""The stacks of layers in autograd.go, built with PyTorch's autograd."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from job import Job, Kernel
from torch.nn import functional


@dataclass(frozen=True)
class Stack:
    """A layer that is applied depth times, each time with its own parameters.

    per_channel has an entry for each parameter: True if it has a value for each
    channel, and False if it has just one.
    """

    layer: Callable[..., torch.Tensor]
    depth: int = 4
    per_channel: tuple[bool, ...] = ()


def straight_through(value: torch.Tensor, surrogate: torch.Tensor) -> torch.Tensor:
    """Return value, but with the gradient of surrogate."""
    return surrogate + (value - surrogate).detach()


def quantize(x: torch.Tensor, size: torch.Tensor) -> torch.Tensor:
    """Round x to one of 16 multiples of a learnable step size."""
    levels = functional.hardtanh(x / size, -8, 7)
    return straight_through(levels.round(), levels) * size


def spike(x: torch.Tensor) -> torch.Tensor:
    """Return a step function that has the gradient of a sigmoid."""
    return straight_through((x > 0).to(x.dtype), torch.sigmoid(4 * x))


STACKS = {
    "LeakyReLU": Stack(functional.leaky_relu),
    "ReLU6": Stack(functional.relu6),
    "GELU": Stack(functional.gelu),
    "Softmax": Stack(lambda x: torch.softmax(x, 1)),
    "Softplus": Stack(functional.softplus),
    "Dropout": Stack(lambda x: functional.dropout(x, 0.1)),
    "PReLU": Stack(functional.prelu, per_channel=(True,)),
    "Snake": Stack(lambda x, a: x + torch.sin(a * x).square() / a, 1, (True,)),
    "Swish": Stack(lambda x, b: x * torch.sigmoid(b * x), 1, (True,)),
    "dynamic tanh": Stack(
        lambda x, a, g, b: g * torch.tanh(a * x) + b, 1, (False, True, True)
    ),
    "4-bit quantizer": Stack(quantize, 1, (False,)),
    "spike": Stack(spike, 1),
}


def eager(j: Job) -> Kernel:
    """Set up the job in PyTorch's default mode, which runs one op at a time."""
    return step(j, STACKS[j.op].layer)


def compiled(j: Job) -> Kernel | None:
    """Set up the job under torch.compile, or return None without a C++ compiler.

    Only the compiler in this Python's conda environment counts. With another one,
    PyTorch may generate scalar code, which would make the comparison unfair.
    """
    compiler = next(Path(sys.prefix, "bin").glob("*-conda-*-g++"), None)
    if compiler is None:
        return None
    from torch._inductor import config

    config.cpp.cxx = (None, str(compiler))
    torch.compiler.reset()
    return step(j, torch.compile(STACKS[j.op].layer, dynamic=False))


def step(j: Job, layer: Callable[..., torch.Tensor]) -> Kernel:
    """Return a forward and backward pass of the stack, with autograd.go's cost."""
    stack, x = STACKS[j.op], j.normal().requires_grad_()
    channel_shape = (j.shape[1], *[1] * (len(j.shape) - 2))
    shapes = [
        channel_shape if per_channel else (1,) for per_channel in stack.per_channel
    ]
    params = [
        [(torch.rand(shape) + 0.5).requires_grad_() for shape in shapes]
        for _ in range(stack.depth)
    ]
    leaves = [x, *(p for own in params for p in own)]

    def call() -> object:
        y = x
        for own in params:
            y = layer(y, *own)
        return torch.autograd.grad(y.view(-1, j.shape[-1])[0].sum(), leaves)

    return Kernel(call, x, x)
