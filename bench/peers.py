"""Time PyTorch and ONNX Runtime for the benchmark, which starts this script.

Each line of input is a JSON request, and gets a JSON line in reply. A request
names a kernel and a number of calls. The reply is the seconds that those calls
took, or null if the peer lacks the kernel.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import onnx
import onnxruntime
import torch
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

Call = Callable[[], object]

SELU_ALPHA, SELU_GAMMA = 1.6732632423543772, 1.0507009873554805


@dataclass(frozen=True)
class Kernel:
    """One computation on one shape, as the Go side describes it."""

    op: str
    passes: str  # "value", "gradient" or "both"
    dtype: str
    shape: tuple[int, ...]
    slope: tuple[int, ...]
    threads: int


def normal(k: Kernel, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.randn(shape, dtype=getattr(torch, k.dtype))


def torch_call(k: Kernel) -> Call:
    """Use the out= form where there is one, and the fastest binding."""
    torch.set_num_threads(k.threads)
    x, g, y, dx, saved = (normal(k, k.shape) for _ in range(5))
    slope = normal(k, k.slope)
    nn, aten = torch._C._nn, torch.ops.aten

    def forward(f: Callable[..., object], *args: object, **more: object) -> Call:
        return partial(f, x, *args, out=y, **more)

    def backward(name: str, *args: object, **more: object) -> Call:
        overload = getattr(aten, name + "_backward").grad_input
        return partial(overload._op, g, *args, grad_input=dx, **more)

    def prelu_backward() -> object:
        both = aten._prelu_kernel_backward(g, x, slope)
        return both[1].sum_to_size(k.slope)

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
    }
    value, gradient = passes[k.op]
    value()  # some gradients read what it saves
    return {
        "value": value,
        "gradient": gradient,
        "both": lambda: (value(), gradient()),
    }[k.passes]


ONNX_TYPES = {
    "LeakyReLU": "LeakyRelu",
    "ReLU6": "Clip",
    "PReLU": "PRelu",
    "Softplus": "Softplus",
}


def ort_call(k: Kernel) -> Call | None:
    if k.passes != "value" or k.op not in ONNX_TYPES:
        return None
    x, y = normal(k, k.shape).numpy(), normal(k, k.shape).numpy()
    constants = {
        "ReLU6": [x.dtype.type(0), x.dtype.type(6)],
        "PReLU": [normal(k, k.slope).numpy()],
    }.get(k.op, [])
    names = [f"c{i}" for i in range(len(constants))]
    kind = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(ONNX_TYPES[k.op], ["x", *names], ["y"])],
        k.op,
        [onnx.helper.make_tensor_value_info("x", kind, k.shape)],
        [onnx.helper.make_tensor_value_info("y", kind, k.shape)],
        list(map(onnx.numpy_helper.from_array, constants, names)),
    )
    model = onnx.helper.make_model(
        graph, opset_imports=[onnx.helper.make_opsetid("", 16)], ir_version=8
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = k.threads
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except ort_errors.NotImplemented:
        return None
    binding = session.io_binding()
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(v) for v in (x, y)]
    binding.bind_ortvalue_input("x", values[0])
    binding.bind_ortvalue_output("y", values[1])
    return lambda: (session.run_with_iobinding(binding), values)  # keeps them alive


@lru_cache(maxsize=2)
def prepare(peer: str, k: Kernel) -> Call | None:
    return torch_call(k) if peer == "PyTorch" else ort_call(k)


def wait_until_idle() -> None:
    """Let spinning worker threads go to sleep, so that they slow no one else."""
    for _ in range(500):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def measure(call: Call, calls: int) -> float:
    for _ in range(2):  # warm the caches and wake the threads
        call()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return time.perf_counter() - start


def main() -> None:
    versions = f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}"
    print(json.dumps(versions), flush=True)
    for line in sys.stdin:
        r = json.loads(line)
        k = Kernel(
            r["op"],
            r["passes"],
            r["dtype"],
            tuple(r["shape"]),
            tuple(r["slope"]),
            r["threads"],
        )
        call = prepare(r["peer"], k)
        seconds = measure(call, r["calls"]) if call else None
        if k.threads > 1:
            wait_until_idle()
        print(json.dumps(seconds), flush=True)


if __name__ == "__main__":
    main()
