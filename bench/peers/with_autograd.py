"""Layers with their backward pass under autograd, as autograd.go has them."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from job import Job, Kernel
from torch.nn import functional


@dataclass(frozen=True)
class Stack:
    """Like layers in turn. Each parameter has a value for each channel, or just one."""

    layer: Callable[..., torch.Tensor]
    depth: int = 4
    varies: tuple[bool, ...] = ()


def straight_through(value: torch.Tensor, surrogate: torch.Tensor) -> torch.Tensor:
    return surrogate + (value - surrogate).detach()


def quantize(x: torch.Tensor, size: torch.Tensor) -> torch.Tensor:
    levels = functional.hardtanh(x / size, -8, 7)
    return straight_through(levels.round(), levels) * size


def spike(x: torch.Tensor) -> torch.Tensor:
    return straight_through((x > 0).to(x.dtype), torch.sigmoid(4 * x))


STACKS = {
    "LeakyReLU": Stack(functional.leaky_relu),
    "ReLU6": Stack(functional.relu6),
    "GELU": Stack(functional.gelu),
    "Softmax": Stack(lambda x: torch.softmax(x, 1)),
    "Softplus": Stack(functional.softplus),
    "Dropout": Stack(lambda x: functional.dropout(x, 0.1)),
    "PReLU": Stack(functional.prelu, varies=(True,)),
    "Snake": Stack(lambda x, a: x + torch.sin(a * x).square() / a, 1, (True,)),
    "Swish": Stack(lambda x, b: x * torch.sigmoid(b * x), 1, (True,)),
    "dynamic tanh": Stack(
        lambda x, a, g, b: g * torch.tanh(a * x) + b, 1, (False, True, True)
    ),
    "4-bit quantizer": Stack(quantize, 1, (False,)),
    "spike": Stack(spike, 1),
}


def eager(j: Job) -> Kernel:
    return step(j, STACKS[j.op].layer)


def compiled(j: Job) -> Kernel | None:
    """Use this Python's own C++ compiler. With another, PyTorch may run scalar code."""
    compiler = next(Path(sys.prefix, "bin").glob("*-conda-*-g++"), None)
    if compiler is None:
        return None
    from torch._inductor import config

    config.cpp.cxx = (None, str(compiler))
    torch.compiler.reset()
    return step(j, torch.compile(STACKS[j.op].layer, dynamic=False))


def step(j: Job, layer: Callable[..., torch.Tensor]) -> Kernel:
    stack, x = STACKS[j.op], j.normal().requires_grad_()
    per_channel = (j.shape[1], *[1] * (len(j.shape) - 2))
    shapes = [per_channel if varies else (1,) for varies in stack.varies]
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
