"""PyTorch's side of attention.lua: answers `prepare JSON` and `time BACKEND CALLS`, a line each."""

import json
import sys
import time
import warnings

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

BACKENDS = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "Flash-2": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}

device = torch.device(sys.argv[1])
synchronize = torch.cuda.synchronize if device.type == "cuda" else lambda: None


def prepare(shape):
    """The arrays lie in memory as Tycho's do."""

    def draw(tokens, heads):
        dims = shape["sequences"], shape[tokens], shape[heads], shape["size"]
        return torch.randn(dims, device=device, dtype=getattr(torch, shape["dtype"])).transpose(1, 2)

    q, k, v = draw("queries", "heads"), draw("keys", "kv_heads"), draw("keys", "kv_heads")
    mask = torch.rand(shape["queries"], shape["keys"], device=device) > 0.3 if shape.get("masked") else None
    if shape.get("biased"):
        mask = torch.randn(1, shape["heads"], shape["queries"], shape["keys"], device=device, dtype=q.dtype)
    options = {"is_causal": bool(shape.get("causal")), "enable_gqa": shape["heads"] != shape["kv_heads"]}
    return lambda: F.scaled_dot_product_attention(q, k, v, mask, **options)


def time_calls(work, backend, calls):
    """Microseconds for a call, or `-` if the backend does not take it."""
    with sdpa_kernel(BACKENDS[backend]):
        synchronize()
        start = time.perf_counter()
        try:
            for _ in range(calls):
                work()
        except RuntimeError:
            return "-"
        synchronize()
        return (time.perf_counter() - start) * 1e6 / calls


def main():
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    shape = dict(sequences=1, queries=99, keys=99, heads=1, kv_heads=1, size=64, dtype="bfloat16")
    work = prepare(shape)
    for backend in BACKENDS:  # loads the libraries, so that a later first call pays only for its plan
        time_calls(work, backend, 1)
    print(f"torch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}", flush=True)
    for line in sys.stdin:
        verb, _, rest = line.strip().partition(" ")
        if verb == "prepare":
            work = prepare(json.loads(rest))
            print("done", flush=True)
        else:
            backend, calls = rest.split()
            print(time_calls(work, backend, int(calls)), flush=True)


main()
