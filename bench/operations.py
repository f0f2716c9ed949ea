"""PyTorch's side of operations.lua: answers `prepare JSON`, `time CALLS` and `release`, a line each."""

import functools
import json
import os
import pathlib
import sys
import time
import timeit

import torch
import torch.nn.functional as F

sys.dont_write_bytecode = True
sys.path.append(str(pathlib.Path(__file__).parent.parent / "spec/ops/harness"))
from arguments import decode  # noqa: E402

device = torch.device(sys.argv[1])
torch.set_grad_enabled(False)
torch.set_num_threads(int(os.environ.get("OPENBLAS_NUM_THREADS") or len(os.sched_getaffinity(0))))
synchronize = torch.cuda.synchronize if device.type == "cuda" else lambda: None
made = {}


def make_array(description):
    if description["key"] not in made:
        shape, dtype = description["shape"], getattr(torch, description["dtype"])
        low, high = description.get("low"), description.get("high")
        if low is None:
            x = torch.randn(shape, device=device)
        elif dtype.is_floating_point:
            x = torch.rand(shape, device=device) * (high - low) + low
        else:
            x = torch.randint(low, high, shape, device=device)
        made[description["key"]] = (x.sort().values if description.get("sorted") else x).to(dtype)
    return made[description["key"]]


@functools.cache
def rope_tables(positions, size, dtype):
    angles = positions[:, None, None] * 10000 ** (-torch.arange(0, size, 2, device=device) / size)
    return angles.cos().repeat(1, 1, 2).to(dtype), angles.sin().repeat(1, 1, 2).to(dtype)


def rope(x, positions):
    """As transformers applies it, with the tables made beforehand."""
    cos, sin = rope_tables(positions, x.shape[-1], x.dtype)
    a, b = x.chunk(2, -1)
    return x * cos + torch.cat([-b, a], -1) * sin


def prepare(request):
    names = decode(request["arguments"], make_array)
    if isinstance(names.get("dtype"), str):
        names["dtype"] = getattr(torch, names["dtype"])
    names |= {"torch": torch, "F": F, "rope": rope, "device": device}
    return timeit.Timer(request["expression"], globals=names)


def time_calls(timer, calls):
    synchronize()
    queued = timer.timeit(calls)
    start = time.perf_counter()
    synchronize()
    return (queued + time.perf_counter() - start) * 1e6 / calls


def main():
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads", flush=True)
    timer = None
    for line in sys.stdin:
        verb, _, rest = line.strip().partition(" ")
        answer = "done"
        try:
            if verb == "prepare":
                timer = prepare(json.loads(rest))
            elif verb == "time":
                answer = time_calls(timer, int(rest))
            else:
                made.clear()
                rope_tables.cache_clear()
                torch.cuda.empty_cache()
        except Exception as error:
            answer = f"error: {error!r}"
        print(answer, flush=True)


main()
