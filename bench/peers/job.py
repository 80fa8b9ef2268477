"""What the benchmark asks of a peer, and what the peer sets up for it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

Call = Callable[[], object]


@dataclass(frozen=True)
class Job:
    """One computation on one shape, as the Go side describes it. Rows are on axis 1."""

    op: str
    passes: str  # "value", "gradient" or "both"
    dtype: str
    shape: tuple[int, ...]
    slope: tuple[int, ...]
    threads: int

    def normal(self, shape: tuple[int, ...] | None = None) -> torch.Tensor:
        return 3 * torch.randn(shape or self.shape, dtype=getattr(torch, self.dtype))


@dataclass(frozen=True)
class Kernel:
    """A call that reads x and, for a value, leaves its result in y or returns it."""

    call: Call
    x: torch.Tensor
    y: torch.Tensor


def choose(j: Job, value: Call, gradient: Call) -> Call:
    value()  # some gradients read what it saves
    return {
        "value": value,
        "gradient": gradient,
        "both": lambda: (value(), gradient()),
    }[j.passes]
