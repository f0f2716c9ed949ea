"""full_size.py FOLDER DEVICE SHAPE...: writes random checkpoints of real models' shapes, for full_size.lua.

Each is stored in bfloat16, in FOLDER/SHAPE, with what transformers computes from it in expected.safetensors:

| tensor | holds |
|---|---|
| ids.N, greedy.N | a prompt, and the next 64 ids in float32 |
| logits | those of the first prompt, in float32 |
| bfloat16_error | transformers' own `l2_error` of these logits in bfloat16 |
"""

import copy
import multiprocessing
import sys
import time
from pathlib import Path

import reference
import torch
from safetensors.torch import save_file
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig, GPT2Config, LlamaConfig, Qwen2Config

CONFIGS = {
    "gpt2": GPT2Config(),
    "smollm2-135m": LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        max_position_embeddings=8192,
        rms_norm_eps=1e-5,
        rope_parameters=dict(rope_type="default", rope_theta=1e5),
        tie_word_embeddings=True,
    ),
    "qwen2.5-0.5b": Qwen2Config(
        vocab_size=151936,
        hidden_size=896,
        intermediate_size=4864,
        num_hidden_layers=24,
        num_attention_heads=14,
        num_key_value_heads=2,
        max_position_embeddings=32768,
        rms_norm_eps=1e-6,
        rope_parameters=dict(rope_type="default", rope_theta=1e6),
        tie_word_embeddings=True,
    ),
    "llama-3.2-1b": LlamaConfig(
        vocab_size=128256,
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        max_position_embeddings=131072,
        rms_norm_eps=1e-5,
        rope_parameters=dict(
            rope_type="llama3",
            rope_theta=5e5,
            factor=32.0,
            low_freq_factor=1.0,
            high_freq_factor=4.0,
            original_max_position_embeddings=8192,
        ),
        tie_word_embeddings=True,
    ),
}


def shallow(model_type, hidden, inner, heads, kv_heads, **settings):
    """A real model's width with two layers and a small vocabulary, so that it is quick to write."""
    sizes = dict(hidden_size=hidden, intermediate_size=inner, num_attention_heads=heads, num_key_value_heads=kv_heads)
    tokens = dict(vocab_size=32000, pad_token_id=None, eos_token_id=2)
    return AutoConfig.for_model(model_type, **sizes | tokens | dict(num_hidden_layers=2) | settings)


def longrope(pairs):
    short, long = [1 + 2 * pair / pairs for pair in range(pairs)], [64 ** (pair / pairs) for pair in range(pairs)]
    return dict(
        max_position_embeddings=131072,
        original_max_position_embeddings=256,
        rope_scaling=dict(type="longrope", short_factor=short, long_factor=long),
    )


# The windows and LongRoPE's original context are cut down, so that the first prompt passes them.
WINDOW = dict(sliding_window=100)
YARN = dict(rope_type="yarn", rope_theta=1e6, factor=4.0, original_max_position_embeddings=32768)
GEMMA3 = WINDOW | dict(sliding_window_pattern=2, rope_scaling=dict(rope_type="linear", factor=8.0))
CONFIGS |= {
    "qwen3-8b": shallow("qwen3", 4096, 12288, 32, 8, rope_parameters=YARN),
    "mistral-7b": shallow("mistral", 4096, 14336, 32, 8, **WINDOW),
    "gemma-2-9b": shallow("gemma2", 3584, 14336, 16, 8, attn_logit_softcapping=5.0, **WINDOW),
    "gemma-3-1b": shallow("gemma3_text", 1152, 6912, 4, 1, vocab_size=262144, **GEMMA3),
    "gemma-3-12b": shallow("gemma3_text", 3840, 15360, 16, 8, **GEMMA3),
    "phi-3-mini": shallow("phi3", 3072, 8192, 32, 32, **longrope(48), **WINDOW),
    "phi-4-mini": shallow("phi3", 3072, 8192, 24, 8, partial_rotary_factor=0.75, **longrope(48)),
    "phi-4": shallow("phi3", 5120, 17920, 40, 10, rope_theta=2.5e5),
    "pythia-2.8b": shallow("gpt_neox", 2560, 10240, 32, 32),
    "mixtral-8x7b": shallow("mixtral", 4096, 14336, 32, 8, num_hidden_layers=1),
    "qwen3-30b-a3b": shallow("qwen3_moe", 2048, 6144, 32, 4, head_dim=128, norm_topk_prob=True),
}
WORKERS = 6
LENGTHS = [300, 1, 7, 33, 90]


def prompts_and_greedy(model):
    """Tries two prompts of each length, and keeps the one further from a tie that rounding could decide."""
    prompts = [torch.randint(model.config.vocab_size, (length,)).tolist() for length in LENGTHS for _ in range(2)]
    # The longest go by themselves, since transformers gives a whole batch the LongRoPE frequencies of its longest.
    batches = [reference.greedy(model, batch, 64) for batch in (prompts[:2], prompts[2:])]
    greedy, margins = map(torch.cat, zip(*batches, strict=True))
    kept = [i + int(margins[i + 1] > margins[i]) for i in range(0, len(prompts), 2)]
    return [prompts[i] for i in kept], greedy[kept], margins[kept].min()


def write(folder, device):
    start = time.monotonic()
    torch.manual_seed(0)
    config = CONFIGS[folder.name]
    # With less gain, greedy decoding repeats a few ids. With more, each layer magnifies the rounding of the last.
    gain = 1.8 if config.model_type == "gpt2" else 1.3
    with torch.device(device):
        model = reference.random_model(config, torch.bfloat16, gain, bias=0.02)
        # Made anew, since a cast would leave constants rounded, such as Gemma's scale of the embeddings.
        exact = reference.empty_model(copy.deepcopy(config), torch.float32)
    model.save_pretrained(folder)
    exact.load_state_dict(model.state_dict())
    prompts, greedy, margin = prompts_and_greedy(exact)
    logits, rounded = reference.logits(exact, prompts[0]), reference.logits(model, prompts[0])
    expected = {"logits": logits, "bfloat16_error": reference.l2_error(rounded, logits)}
    for n, (ids, following) in enumerate(zip(prompts, greedy, strict=True), 1):
        expected |= {f"ids.{n}": torch.tensor(ids), f"greedy.{n}": following.clone()}
    save_file({name: tensor.cpu() for name, tensor in expected.items()}, folder / "expected.safetensors")
    del model, exact
    torch.cuda.empty_cache()
    print(
        f"{folder.name}: written in {time.monotonic() - start:.1f} s; {len(greedy.unique())} different greedy ids of",
        f"{greedy.numel()}, and the closest choice leads by {margin:.1e}",
        flush=True,
    )


root, device, *shapes = sys.argv[1:]
torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles a kernel for each shape, which takes longer than all else
for shape in shapes:  # imports its model's code, which the workers then share
    MODEL_FOR_CAUSAL_LM_MAPPING[type(CONFIGS[shape])]
with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
    pool.starmap(write, [(Path(root) / shape, device) for shape in shapes], chunksize=1)
