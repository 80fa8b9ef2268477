"""ONNX Runtime's kernels. It has only forward passes."""

import onnx
import onnxruntime
from job import Job, Kernel
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

OPSETS = ("", 21), ("com.microsoft", 1)

# For each op, the ONNX operator and the keyword arguments that make_node needs.
NODES: dict[str, tuple[str, dict[str, float | str]]] = {
    "LeakyReLU": ("LeakyRelu", {}),
    "ReLU6": ("Clip", {}),
    "PReLU": ("PRelu", {}),
    "ReLU": ("Relu", {}),
    "ThresholdedReLU": ("ThresholdedRelu", {}),
    "HardTanh": ("Clip", {}),
    "ELU": ("Elu", {}),
    "CELU": ("Celu", {}),
    "SELU": ("Selu", {}),
    "SiLU": ("QuickGelu", {"domain": "com.microsoft", "alpha": 1.0}),
    "QuickGELU": ("QuickGelu", {"domain": "com.microsoft"}),
    "GELU": ("Gelu", {}),
    "GELUTanh": ("Gelu", {"approximate": "tanh"}),
    "HardShrink": ("Shrink", {}),
    "SoftShrink": ("Shrink", {"bias": 0.5}),
    "Exponential": ("Exp", {}),
    "Softmax": ("Softmax", {"axis": 1}),
    "LogSoftmax": ("LogSoftmax", {"axis": 1}),
    "Softplus": ("Softplus", {}),
    "HardSigmoid": ("HardSigmoid", {}),
    "HardSwish": ("HardSwish", {}),
    "Sigmoid": ("Sigmoid", {}),
    "Tanh": ("Tanh", {}),
    "Softsign": ("Softsign", {}),
    "Mish": ("Mish", {}),
}


def kernel(j: Job) -> Kernel | None:
    """Set up the job as a model of one node, or return None if there is no kernel."""
    if j.passes != "value" or j.op not in NODES:
        return None
    (kind, attributes), x, y = NODES[j.op], j.normal(), j.normal()
    xs = x.numpy()
    constants = {
        "ReLU6": [xs.dtype.type(0), xs.dtype.type(6)],
        "HardTanh": [xs.dtype.type(-1), xs.dtype.type(1)],
        "PReLU": [j.normal(j.slope).numpy()],
    }.get(j.op, [])
    names = [f"c{i}" for i in range(len(constants))]
    element = onnx.helper.np_dtype_to_tensor_dtype(xs.dtype)
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node(kind, ["x", *names], ["y"], **attributes)],
        j.op,
        [onnx.helper.make_tensor_value_info("x", element, j.shape)],
        [onnx.helper.make_tensor_value_info("y", element, j.shape)],
        list(map(onnx.numpy_helper.from_array, constants, names)),
    )
    model = onnx.helper.make_model(
        graph,
        opset_imports=[onnx.helper.make_opsetid(*o) for o in OPSETS],
        ir_version=10,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = j.threads
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except (ort_errors.NotImplemented, ort_errors.Fail):
        return None
    binding = session.io_binding()
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(v) for v in (xs, y.numpy())]
    binding.bind_ortvalue_input("x", values[0])
    binding.bind_ortvalue_output("y", values[1])
    # The private binding skips the checks that the public method makes in Python.
    # The lambda refers to values only to keep them alive.
    run = session._sess.run_with_iobinding
    return Kernel(lambda: (run(binding._iobinding, None), values), x, y)
