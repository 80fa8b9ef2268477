"""Time PyTorch, ONNX Runtime and oneDNN for the benchmark, which starts this script.

Each line of input is a JSON request that names a kernel, and gets a JSON line in
reply. For a number of calls, that is the seconds that they took. For inputs, it is
the kernel's values. It is null if the peer lacks the kernel.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import onnxruntime
import torch
import with_autograd
import with_onnxruntime
import with_torch
from job import Call, Job, Kernel

NO_ONEDNN = "no oneDNN in this Python, so the tables leave it out"

PEERS: dict[str, Callable[[Job], Kernel | None]] = {
    "PyTorch": with_torch.kernel,
    "ONNX Runtime": with_onnxruntime.kernel,
    "oneDNN": lambda _: None,
    "PyTorch's step": with_torch.step,
    "autograd": with_autograd.eager,
    "torch.compile": with_autograd.compiled,
}


def add_onednn() -> str:
    """Return oneDNN's version, or a note that this Python lacks it."""
    library = next(Path(sys.prefix, "lib").glob("libdnnl.*"), None)
    if library is None:
        return NO_ONEDNN
    import with_onednn  # which opens that library

    PEERS["oneDNN"] = with_onednn.kernel
    return f"oneDNN {with_onednn.version()}"


@lru_cache(maxsize=3)
def prepare(peer: str, j: Job) -> Kernel | None:
    torch.set_num_threads(j.threads)  # oneDNN uses the same OpenMP
    return PEERS[peer](j)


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


def values(k: Kernel, inputs: list[float]) -> list[float]:
    k.x.copy_(torch.tensor(inputs).view_as(k.x))
    result = k.call()
    y = result if isinstance(result, torch.Tensor) else k.y
    return list(y.detach().flatten().tolist())


def main() -> None:
    versions = f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}"
    print(json.dumps(f"{versions}, {add_onednn()}"), flush=True)
    for line in sys.stdin:
        r = json.loads(line)
        shapes = tuple(r["shape"]), tuple(r["slope"])
        j = Job(r["op"], r["passes"], r["dtype"], *shapes, r["threads"])
        k = prepare(r["peer"], j)
        reply = k and (
            values(k, r["inputs"]) if r["inputs"] else measure(k.call, r["calls"])
        )
        if j.threads > 1:
            wait_until_idle()
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
