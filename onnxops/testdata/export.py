"""Writes model.onnx and activations.zip beside this file, with PyTorch's own outputs.

Needs torch, onnx and onnxscript.
"""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path

import onnx
import torch
from torch import nn


def network() -> nn.Module:
    """Returns a small convolutional network."""
    prelu = nn.PReLU(4)
    nn.init.uniform_(prelu.weight, -0.5, 1.5)
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, bias=False),
        prelu,
        nn.Flatten(),
        nn.Linear(4 * 3 * 3, 16),
        nn.LeakyReLU(0.2),
        nn.Linear(16, 16),
        nn.ReLU6(),
        nn.Linear(16, 5),
        nn.Softplus(),
    ).eval()


ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "CELU": lambda: nn.CELU(0.7),
    "ELU": lambda: nn.ELU(1.3),
    "GELU": nn.GELU,
    "GELUTanh": lambda: nn.GELU("tanh"),
    "GLU": lambda: nn.Sequential(nn.GLU(), nn.Linear(3, 6)),
    "Hardshrink": nn.Hardshrink,
    "Hardsigmoid": nn.Hardsigmoid,
    "Hardswish": nn.Hardswish,
    "Hardtanh": lambda: nn.Hardtanh(-2, 3),
    "Identity": nn.Identity,
    "LeakyReLU": nn.LeakyReLU,
    "LogSigmoid": nn.LogSigmoid,
    "LogSoftmax": lambda: nn.LogSoftmax(1),
    "Mish": nn.Mish,
    "PReLU": nn.PReLU,
    "PReLUOfChannels": lambda: nn.PReLU(6),
    "ReLU": nn.ReLU,
    "ReLU6": nn.ReLU6,
    "RReLU": nn.RReLU,
    "SELU": nn.SELU,
    "Sigmoid": nn.Sigmoid,
    "SiLU": nn.SiLU,
    "Softmax": lambda: nn.Softmax(1),
    "Softmin": lambda: nn.Softmin(1),
    "Softplus": nn.Softplus,
    "SoftplusBeta": lambda: nn.Softplus(2),
    "Softshrink": nn.Softshrink,
    "Softsign": nn.Softsign,
    "Tanh": nn.Tanh,
    "Tanhshrink": nn.Tanhshrink,
    "Threshold": lambda: nn.Threshold(0.5, -1),
    "ThresholdAtZero": lambda: nn.Threshold(0, 0),
}


def export(
    model: nn.Module, x: torch.Tensor, path: Path, opset: int, dynamo: bool
) -> str:
    """Writes the model, and returns its input and output as JSON."""
    torch.onnx.export(
        model,
        (x,),
        path,
        input_names=["x"],
        output_names=["y"],
        opset_version=opset,
        dynamo=dynamo,
        external_data=False,
        verbose=False,
    )
    return json.dumps({"x": x.flatten().tolist(), "y": model(x).flatten().tolist()})


def add(archive: zipfile.ZipFile, name: str, opset: int, dynamo: bool) -> None:
    """Adds two layers of an activation between linear ones, if PyTorch exports them."""
    torch.manual_seed(1)
    make = ACTIVATIONS[name]
    layers = nn.Linear(4, 6), make(), nn.Linear(6, 6), make(), nn.Linear(6, 3)
    stem = f"{name}-{opset}-{'dynamo' if dynamo else 'script'}"
    path = Path(__file__).with_name("scratch.onnx")
    try:
        model = nn.Sequential(*layers).eval()
        case = export(model, 4 * torch.randn(5, 4), path, opset, dynamo)
    except RuntimeError as error:
        print(f"PyTorch cannot export {stem}: {str(error).splitlines()[0]}")
        return
    exported = onnx.load(path)
    path.unlink()
    for node in exported.graph.node:  # stack traces, with the paths of this machine
        del node.metadata_props[:]
    for suffix, data in (".onnx", exported.SerializeToString()), (".json", case):
        archive.writestr(zipfile.ZipInfo(stem + suffix), data, zipfile.ZIP_DEFLATED)


def main() -> None:
    """Uses both of PyTorch's exporters. The newer one starts at opset 18."""
    here = Path(__file__).parent
    torch.manual_seed(1)
    model = network()
    x = 50 * torch.randn(3, 2, 5, 5)  # large enough to reach ReLU6's upper bound
    case = export(model, x, here / "model.onnx", 13, False)
    (here / "model.json").write_text(case + "\n")
    with zipfile.ZipFile(here / "activations.zip", "w") as archive:
        for name in ACTIVATIONS:
            for opset, dynamo in (13, False), (17, False), (20, False), (20, True):
                add(archive, name, opset, dynamo)


if __name__ == "__main__":
    main()
