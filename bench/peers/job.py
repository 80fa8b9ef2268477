"""The types that all peers use: the job to time, and the kernel that runs it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

Call = Callable[[], object]


@dataclass(frozen=True)
class Job:
    """One computation to time, as in job.go. Softmax and the losses use axis 1."""

    op: str
    passes: str  # "value", "gradient" or "both"
    dtype: str
    shape: tuple[int, ...]
    slope: tuple[int, ...]  # the shape of PReLU's slope
    threads: int

    def normal(self, shape: tuple[int, ...] | None = None) -> torch.Tensor:
        """Return normal random numbers of deviation 3, by default in x's shape."""
        return 3 * torch.randn(shape or self.shape, dtype=getattr(torch, self.dtype))


@dataclass(frozen=True)
class Kernel:
    """A job that is ready to run.

    The call reads x. A forward pass either returns its result or writes it to y.
    """

    call: Call
    x: torch.Tensor
    y: torch.Tensor


def select_passes(j: Job, value: Call, gradient: Call) -> Call:
    """Return the call that runs the passes which the job asks for."""
    value()  # Some backward passes read what the forward pass saves.
    return {
        "value": value,
        "gradient": gradient,
        "both": lambda: (value(), gradient()),
    }[j.passes]
