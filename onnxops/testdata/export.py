"""Writes model.onnx, and PyTorch's own output for one input, beside this file.

Needs torch and onnx.
"""

import json
from pathlib import Path

import torch
from torch import nn


def network() -> nn.Module:
    """Returns a small network with a layer of each activation."""
    prelu = nn.PReLU(4)
    nn.init.uniform_(prelu.weight, -0.5, 1.5)
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, bias=False),  # gonnx can run a Conv with a bias only once
        prelu,
        nn.Flatten(),
        nn.Linear(4 * 3 * 3, 16),
        nn.LeakyReLU(0.2),
        nn.Linear(16, 16),
        nn.ReLU6(),
        nn.Linear(16, 5),
        nn.Softplus(),
    ).eval()


def main() -> None:
    """Exports the network at opset 13."""
    here = Path(__file__).parent
    torch.manual_seed(1)
    model = network()
    x = 50 * torch.randn(3, 2, 5, 5)  # large enough to reach ReLU6's upper bound
    torch.onnx.export(
        model,
        (x,),
        here / "model.onnx",
        input_names=["x"],
        output_names=["y"],
        opset_version=13,
        dynamo=False,
    )
    case = {"x": x.flatten().tolist(), "y": model(x).flatten().tolist()}
    (here / "model.json").write_text(json.dumps(case) + "\n")


if __name__ == "__main__":
    main()
