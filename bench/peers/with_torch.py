"""PyTorch's kernels."""

from collections.abc import Callable
from functools import partial

import torch
from job import Call, Job, Kernel, select_passes
from torch.nn import functional

SELU_ALPHA, SELU_GAMMA = 1.6732632423543772, 1.0507009873554805


def kernel(j: Job) -> Kernel | None:
    """Set up the job, or return None if the op is not listed here.

    To time the kernel and not its overhead, each op uses its fastest Python binding,
    and writes to an existing tensor with out= where it can.
    """
    if j.op == "MaskedSoftmax":
        return masked_softmax(j)
    x, g, y, dx, saved = (j.normal() for _ in range(5))
    slope = j.normal(j.slope)
    target, row_grad = torch.rand_like(x), g.select(1, 0).contiguous()
    classes = torch.randint(j.shape[1], row_grad.shape)
    weights, one = torch.rand(j.shape[1], dtype=x.dtype) + 1, x.new_ones(())
    nn, aten = torch._C._nn, torch.ops.aten

    def forward(f: Callable[..., object], *args: object, **more: object) -> Call:
        """Return a call of f that reads x and writes y."""
        return partial(f, x, *args, out=y, **more)

    def backward(name: str, *args: object, **more: object) -> Call:
        """Return a call of ATen's backward kernel of that name, from g to dx."""
        overload = getattr(aten, name + "_backward").grad_input
        return partial(overload._op, g, *args, grad_input=dx, **more)

    def prelu_backward() -> object:
        both = aten._prelu_kernel_backward(g, x, slope)
        return both[1].sum_to_size(j.slope)

    def cube_backward() -> object:
        return torch.mul(x, x, out=dx).mul_(3).mul_(g)

    def softsign() -> object:
        return torch.div(x, torch.abs(x, out=y).add_(1), out=y)

    def softsign_backward() -> object:
        return torch.div(g, torch.abs(x, out=dx).add_(1).square_(), out=dx)

    def elu(alpha: float, gamma: float) -> tuple[Call, Call]:
        return (
            forward(nn.elu, alpha, gamma, 1),
            backward("elu", alpha, gamma, 1, False, x),
        )

    def gelu(form: str) -> tuple[Call, Call]:
        return forward(nn.gelu, approximate=form), backward("gelu", x, approximate=form)

    def autograd(
        f: Callable[..., torch.Tensor], *more: torch.Tensor
    ) -> tuple[Call, Call]:
        """Return both passes of an op that PyTorch builds from several kernels.

        The backward pass differentiates the result of the latest forward pass.
        """
        leaves = [t.detach().requires_grad_() for t in (x, *more)]
        last: list[torch.Tensor] = []

        def value() -> torch.Tensor:
            last[:] = [f(*leaves)]
            return last[0]

        def gradient() -> object:
            # The result has a value for each element, one for each row, or just one.
            upstream_by_shape = {g.shape: g, row_grad.shape: row_grad}
            upstream = upstream_by_shape.get(last[0].shape, one)
            return torch.autograd.grad(last, leaves, [upstream], retain_graph=True)

        return value, gradient

    passes: dict[str, tuple[Call, Call]] = {
        "LeakyReLU": (
            forward(nn.leaky_relu, 0.01),
            backward("leaky_relu", x, 0.01, False),
        ),
        "ReLU6": (forward(torch.clamp, 0, 6), backward("hardtanh", x, 0, 6)),
        "PReLU": (partial(aten._prelu_kernel.default._op, x, slope), prelu_backward),
        "Softplus": (forward(nn.softplus), backward("softplus", x, 1, 20)),
        "ReLU": (forward(torch.clamp_min, 0), backward("threshold", x, 0)),
        "ThresholdedReLU": (
            forward(torch.threshold, 1, 0),
            backward("threshold", x, 1),
        ),
        "HardTanh": (forward(torch.clamp, -1, 1), backward("hardtanh", x, -1, 1)),
        "HardSigmoid": (forward(nn.hardsigmoid), backward("hardsigmoid", x)),
        "HardSwish": (
            forward(nn.hardswish),
            partial(aten.hardswish_backward.default._op, g, x),
        ),
        "ELU": elu(1, 1),
        "CELU": elu(1, 1),
        "SELU": elu(SELU_ALPHA, SELU_GAMMA),
        "Sigmoid": (forward(torch.sigmoid), backward("sigmoid", y)),
        "LogSigmoid": (
            partial(aten.log_sigmoid_forward.output._op, x, output=y, buffer=saved),
            backward("log_sigmoid", x, saved),
        ),
        "Tanh": (forward(torch.tanh), backward("tanh", y)),
        "Softsign": (softsign, softsign_backward),
        "SiLU": (forward(aten.silu.out._op), backward("silu", x)),
        "Mish": (
            forward(aten.mish.out._op),
            partial(aten.mish_backward.default._op, g, x),
        ),
        "GELU": gelu("none"),
        "GELUTanh": gelu("tanh"),
        "QuickGELU": autograd(lambda v: v * torch.sigmoid(1.702 * v)),
        "HardShrink": (forward(torch.hardshrink, 0.5), backward("hardshrink", x, 0.5)),
        "SoftShrink": (forward(nn.softshrink, 0.5), backward("softshrink", x, 0.5)),
        "TanhShrink": autograd(functional.tanhshrink),
        "Threshold": (forward(torch.threshold, 1, 0), backward("threshold", x, 1)),
        "Cube": (forward(torch.pow, 3), cube_backward),
        "Exponential": (forward(torch.exp), partial(torch.mul, g, y, out=dx)),
        "RReLU": autograd(partial(functional.rrelu, training=True)),
        "Snake": autograd(lambda v: v + torch.sin(v).square()),
        "Softmax": (
            forward(torch._softmax, 1, False),
            partial(torch._softmax_backward_data, g, y, 1, x.dtype, grad_input=dx),
        ),
        "LogSoftmax": (
            forward(torch._log_softmax, 1, False),
            partial(torch._log_softmax_backward_data, g, y, 1, x.dtype, out=dx),
        ),
        "SoftmaxCrossEntropy": autograd(
            lambda v: functional.cross_entropy(v, classes, reduction="none")
        ),
        "MeanCrossEntropy": autograd(
            lambda v: functional.cross_entropy(v, classes, weights, label_smoothing=0.1)
        ),
        "SigmoidCrossEntropy": autograd(
            lambda v: functional.binary_cross_entropy_with_logits(
                v, target, reduction="none"
            )
        ),
        "SwiGLU": autograd(lambda v, w: functional.silu(v) * w, saved),
    }
    return Kernel(select_passes(j, *passes[j.op]), x, y) if j.op in passes else None


def masked_softmax(j: Job) -> Kernel:
    """Set up a softmax of scores of shape (batch, heads, T, T) under a causal mask.

    Each sequence has its own mask, which is broadcast over the heads.
    """
    x, y = j.normal(), j.normal()
    hidden = torch.ones(j.shape[0], 1, *j.shape[2:], dtype=torch.bool).triu(1)

    def call() -> object:
        return torch._softmax(x.masked_fill(hidden, -torch.inf), -1, False, out=y)

    return Kernel(call, x, y)


def step(j: Job) -> Kernel:
    """Set up a training step of the examples' dense or convolutional network."""
    nn = torch.nn
    dense = [nn.Flatten(), nn.Linear(784, 256), nn.LeakyReLU()]
    dense += [nn.Linear(256, 128), nn.LeakyReLU(), nn.Linear(128, 10, bias=False)]
    conv = [nn.Conv2d(1, 16, 3, padding=1), nn.LeakyReLU(), nn.MaxPool2d(2)]
    conv += [nn.Conv2d(16, 32, 3, padding=1), nn.LeakyReLU(), nn.MaxPool2d(2)]
    conv += [nn.Flatten(), nn.Linear(32 * 7 * 7, 10, bias=False)]
    model = nn.Sequential(*(dense if j.op == "dense" else conv))
    adam = torch.optim.Adam(model.parameters(), lr=1e-9)
    images, labels = torch.rand(j.shape), torch.randint(10, j.shape[:1])

    def call() -> None:
        adam.zero_grad()
        functional.cross_entropy(model(images), labels).backward()
        adam.step()

    return Kernel(call, images, images)
