"""The peer of score.lua: `score.py SHAPE DEVICE` reads pairs of ids, and prints the seconds that scoring them takes.

As evaluation harnesses do, it sorts the pairs by length and pads each batch at its end, which needs no attention mask.
"""

import sys
import time

import torch
import transformers

TOKENS_PER_BATCH = 16384

Pair = tuple[list[int], list[int]]


def score_batch(model: transformers.PreTrainedModel, pairs: list[Pair]) -> torch.Tensor:
    inputs = [(prompt + continuation)[:-1] for prompt, continuation in pairs]
    padded = [ids + [0] * (len(inputs[0]) - len(ids)) for ids in inputs]
    logits = model(torch.tensor(padded).to(model.device, non_blocking=True), use_cache=False).logits
    scored = [
        (row, len(prompt) - 1 + offset, token)
        for row, (prompt, continuation) in enumerate(pairs)
        for offset, token in enumerate(continuation)
    ]
    rows, positions, tokens = torch.tensor(scored).to(model.device, non_blocking=True).unbind(1)
    logprobs = logits[rows, positions].log_softmax(-1, dtype=torch.float32).gather(1, tokens[:, None])
    return torch.zeros(len(pairs), device=model.device).index_add(0, rows, logprobs[:, 0])


@torch.no_grad()
def score(model: transformers.PreTrainedModel, pairs: list[Pair]) -> list[float]:
    pairs, sums = sorted(pairs, key=lambda pair: -sum(map(len, pair))), []
    while pairs:
        count = max(1, TOKENS_PER_BATCH // sum(map(len, pairs[0])))
        sums.append(score_batch(model, pairs[:count]))
        pairs = pairs[count:]
    return torch.cat(sums).tolist()


def main() -> None:
    shape, device = sys.argv[1:]
    config = transformers.AutoConfig.from_pretrained(shape)
    transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]  # imports the model's code now
    pairs = [tuple([*map(int, part.split())] for part in line.split(";")) for line in sys.stdin]
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would spend time on a plan for each new shape
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    score(model, pairs[:64])
    start = time.perf_counter()
    score(model, pairs)
    print(time.perf_counter() - start)


main()
