"""Time PyTorch, ONNX Runtime and oneDNN for the benchmark, which starts this script.

The first line of output is a JSON string with the peers' versions. After that, each
line of input is a JSON request that names a peer and a job, and gets one line of JSON
in reply. If the request has inputs, the reply is the kernel's results for them.
Otherwise it is the seconds that the requested number of calls took. The reply is null
if the peer lacks the kernel.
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

# peers.go looks for the words "no oneDNN" in the line of versions.
NO_ONEDNN = "no oneDNN in this Python, so the tables leave it out"

# For each peer's name, the function that sets up a job or returns None if it cannot.
PEERS: dict[str, Callable[[Job], Kernel | None]] = {
    "PyTorch": with_torch.kernel,
    "ONNX Runtime": with_onnxruntime.kernel,
    "oneDNN": lambda _: None,
    "PyTorch's step": with_torch.step,
    "autograd": with_autograd.eager,
    "torch.compile": with_autograd.compiled,
}


def add_onednn() -> str:
    """Register oneDNN and return its version, or a note that this Python lacks it."""
    library = next(Path(sys.prefix, "lib").glob("libdnnl.*"), None)
    if library is None:
        return NO_ONEDNN
    import with_onednn  # The import loads the library, so it cannot be at the top.

    PEERS["oneDNN"] = with_onednn.kernel
    return f"oneDNN {with_onednn.version()}"


@lru_cache(maxsize=3)
def prepare(peer: str, j: Job) -> Kernel | None:
    """Set up a job. The cache holds one for each of the peers that take turns."""
    torch.set_num_threads(j.threads)  # This limits oneDNN too, through OpenMP.
    return PEERS[peer](j)


def wait_until_idle() -> None:
    """Wait for spinning worker threads to sleep, so that they slow no other timer.

    The process counts as idle once it uses under 1 ms of CPU time in 5 ms. The wait
    ends after 500 tries in any case.
    """
    for _ in range(500):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def measure(call: Call, calls: int) -> float:
    """Return the seconds that the given number of calls take."""
    for _ in range(2):  # Warm the caches and wake the threads.
        call()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return time.perf_counter() - start


def values(k: Kernel, inputs: list[float]) -> list[float]:
    """Return the kernel's results for the given inputs."""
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
