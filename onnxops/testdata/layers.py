"""Small PyTorch models with convolutions, recurrent layers, slices and formulas."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn


class Formula(nn.Module):  # type: ignore[misc]
    def __init__(self, f: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.f = f

    def forward(self, x: Tensor) -> Tensor:
        return self.f(x)


class LastOutput(nn.Module):  # type: ignore[misc]
    """A recurrent layer over (batch, time, features), and a linear one on its end."""

    def __init__(self, layer: nn.RNNBase) -> None:
        super().__init__()
        self.layer, self.head = layer, nn.Linear(layer.hidden_size, 2)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.head(self.layer(x)[0][:, -1])
        return result


def gelu_new(x: Tensor) -> Tensor:
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * torch.pow(x, 3.0))
    return 0.5 * x * (1 + torch.tanh(inner))


def models() -> dict[str, tuple[nn.Module, tuple[int, ...]]]:
    """Returns each model with the shape of its input."""
    image, matrix = (2, 4, 5, 8), (5, 4)
    all_models: dict[str, tuple[nn.Module, tuple[int, ...]]] = {
        "padded": (nn.Sequential(nn.Conv2d(4, 3, 3, padding=1), nn.PReLU(3)), image),
        "valid": (nn.Conv2d(4, 3, 3, padding="valid"), image),
        "same": (nn.Conv2d(4, 3, (2, 3), padding="same"), image),
        "pointwise": (nn.Conv2d(4, 2, 1), image),
        "depthwise": (
            nn.Conv2d(4, 4, 3, stride=2, padding=2, dilation=2, groups=4),
            image,
        ),
        "conv1d": (
            nn.Sequential(nn.Conv1d(2, 3, 3), nn.Flatten(), nn.Linear(15, 1)),
            (1, 2, 7),
        ),
        "column": (Formula(lambda x: x * x[:, 0:1]), (4, 4)),
        "alternate": (Formula(lambda x: x[::2]), matrix),
        "last two": (Formula(lambda x: x[:, -2:]), matrix),
        "gelu_new": (Formula(gelu_new), matrix),
        "snake": (Formula(lambda x: x + torch.sin(x) ** 2), matrix),
        "squareplus": (Formula(lambda x: (x + torch.sqrt(x * x + 4)) / 2), matrix),
        "sequence linear": (nn.Linear(4, 1), (2, 1, 4)),
    }
    for kind in nn.RNN, nn.GRU, nn.LSTM:
        name = kind.__name__
        all_models[name] = (kind(3, 4), (5, 2, 3))
        all_models[f"{name} of one series"] = (kind(1, 4), (5, 1, 1))
        stacked = kind(3, 4, num_layers=2, batch_first=True)
        all_models[f"{name} in two layers"] = (LastOutput(stacked), (2, 5, 3))
    return all_models


def ordinary() -> dict[str, tuple[nn.Module, Tensor]]:
    """Returns models for any size of batch, each with an input."""
    pixels = torch.randint(0, 256, (2, 3, 4, 4), dtype=torch.uint8)
    flat = nn.Sequential(nn.Conv2d(3, 2, 3), nn.Flatten(), nn.Linear(8, 2))
    return {
        "double": (nn.Linear(4, 3).double(), torch.randn(2, 4).double()),
        "pixels": (Formula(lambda x: x.float() / 255), pixels),
        "signed bytes": (Formula(lambda x: x.float() / 128), pixels.to(torch.int8)),
        "mask": (Formula(lambda x: x * (x > 0).float()), torch.randn(2, 4)),
        "flatten": (flat, torch.randn(2, 3, 4, 4)),
        "embedding": (nn.Embedding(256, 3), pixels[:, 0, 0].long()),
    }
