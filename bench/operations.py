"""PyTorch's side of contest.lua: answers `prepare JSON`, `time CALLS` and `release`, a line each."""

import functools
import json
import os
import pathlib
import sys
import time
import timeit
import warnings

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

ATTENTION_BACKENDS = {
    "cudnn": torch.backends.cuda.enable_cudnn_sdp,
    "flash": torch.backends.cuda.enable_flash_sdp,
    "efficient": torch.backends.cuda.enable_mem_efficient_sdp,
    "math": torch.backends.cuda.enable_math_sdp,
}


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


def attend(q, k, v, causal):
    """On arrays in Tycho's order, {sequences, tokens, heads, size}, which is also that of transformers' projections."""
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1])


def allow_attention(way):
    for name, enable in ATTENTION_BACKENDS.items():
        enable(way == name or way not in ATTENTION_BACKENDS)


def new_timer(way, expression, operands):
    names = operands | {"torch": torch, "F": F, "rope": rope, "attend": attend, "device": device}
    if way == "compiled":
        parameters = ", ".join(operands)
        # Dynamo wraps a function that has no file, and the wrapper's limit on recompiling then holds for all.
        function = eval(compile(f"lambda {parameters}: {expression}", __file__, "eval"), names)
        names["compiled"] = torch.compile(function, dynamic=False, fullgraph=True)
        expression = f"compiled({parameters})"
    return timeit.Timer(expression, globals=names)


def trial(way, timer):
    """Microseconds for a call, or infinity if an attention backend refuses the work."""
    allow_attention(way)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            time_calls(timer, 1)
    except RuntimeError:
        if way not in ATTENTION_BACKENDS:
            raise
        return float("inf")
    calls = 1 + int(1000 / time_calls(timer, 1))
    return min(time_calls(timer, calls) for _ in range(3))


def prepare(request):
    """The quickest of the ways, and its timer."""
    operands = decode(request["arguments"], make_array)
    if isinstance(operands.get("dtype"), str):
        operands["dtype"] = getattr(torch, operands["dtype"])
    timers = {way: new_timer(way, request["expression"], operands) for way in request["ways"]}
    way = min(timers, key=lambda way: trial(way, timers[way])) if len(timers) > 1 else request["ways"][0]
    allow_attention(way)
    return way, timers[way]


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
                answer, timer = prepare(json.loads(rest))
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
