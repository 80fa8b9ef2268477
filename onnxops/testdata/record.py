"""Writes cases.json.gz beside this file: models, inputs and ONNX Runtime's outputs.

A case without outputs is one that ONNX Runtime rejects as invalid.
Run with PyTorch 2.10, onnxscript 0.5.6 and ONNX Runtime 1.24.
"""

import base64
import gzip
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import layers
import onnx
import onnxruntime
import operators
import torch
from onnxruntime.capi import onnxruntime_pybind11_state as errors
from operators import Array

Case = dict[str, str | list[str] | None]


def encode(message: onnx.ModelProto | onnx.TensorProto) -> str:
    return base64.b64encode(message.SerializeToString()).decode()


def record(name: str, model: onnx.ModelProto, fed: dict[str, Array]) -> Iterator[Case]:
    """Yields nothing if ONNX Runtime has no kernel for the dtype."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    outputs: list[str] | None = None
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        outputs = [
            encode(onnx.numpy_helper.from_array(y)) for y in session.run(None, fed)
        ]
    except errors.NotImplemented:
        return
    except (errors.Fail, errors.InvalidArgument, errors.RuntimeException):
        pass
    inputs = [encode(onnx.numpy_helper.from_array(v, n)) for n, v in fed.items()]
    yield {"name": name, "model": encode(model), "inputs": inputs, "outputs": outputs}


def export(
    module: torch.nn.Module, x: torch.Tensor, dynamo: bool, any_batch: bool
) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.onnx")
        torch.onnx.export(
            module.eval(),
            (x,),
            path,
            input_names=["x"],
            dynamo=dynamo,
            dynamic_axes={"x": {0: "batch"}} if any_batch and not dynamo else None,
            dynamic_shapes=({0: "batch"},) if any_batch and dynamo else None,
            external_data=False,
            verbose=False,
        )
        model = onnx.load(path)
    graph = model.graph
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.value_info:
        del part.metadata_props[:]  # stack traces, with local paths
    return model


def cases() -> Iterator[Case]:
    for node in operators.nodes():
        shapes = [v if v is None else v.shape for v in node.inputs]
        yield from record(f"{node.op} {shapes} {node.attributes}", *node.model())
    torch.manual_seed(1)
    fixed = {n: (m, torch.randn(shape)) for n, (m, shape) in layers.models().items()}
    for name, (module, x) in (fixed | layers.ordinary()).items():
        any_batch = name not in fixed
        for exporter, dynamo in ("script", False), ("dynamo", True):
            try:
                model = export(module, x, dynamo, any_batch)
            except torch.onnx.OnnxExporterError:
                print(f"PyTorch's {exporter} exporter cannot write {name}")
                continue
            fed = torch.cat([x, x[:1]]) if any_batch else x
            yield from record(f"PyTorch {name}, {exporter}", model, {"x": fed.numpy()})


def main() -> None:
    onnxruntime.set_default_logger_severity(4)
    text = json.dumps(list(cases()), indent=0).encode()
    Path(__file__).with_name("cases.json.gz").write_bytes(gzip.compress(text, mtime=0))


if __name__ == "__main__":
    main()
