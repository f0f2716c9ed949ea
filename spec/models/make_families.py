"""Writes a tiny checkpoint of each family in fixtures/, stored in bfloat16, with transformers' float32 results.

| in expected.safetensors | holds |
|---|---|
| ids, logits | a prompt of 24 ids, and a row for each |
| greedy | the next 24 ids, which pass every window and LongRoPE's original context. No cache is used for them |
| continued_logits | the last 4 rows for the prompt and those ids, in one pass |
| pattern, pattern_layer | the last 2 queries' attention weights in a layer, with a window if any has; its number |
| bfloat16_error | transformers' own `l2_error` of the logits against float32 |

Where transformers names or stacks tensors otherwise than published checkpoints do, native.safetensors has its form.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import reference
import torch
import transformers
from safetensors.torch import load_file, save_file

FOLDER = Path(__file__).parent / "fixtures"
VOCABULARY, LENGTH = 64, 24
SHARED = dict(
    vocab_size=VOCABULARY,
    hidden_size=16,
    intermediate_size=24,
    num_hidden_layers=2,
    num_attention_heads=4,
    max_position_embeddings=128,
    bos_token_id=1,
    eos_token_id=0,
    pad_token_id=None,
)
GROUPED = SHARED | dict(num_key_value_heads=2, head_dim=8, rms_norm_eps=1e-3)
GEMMA3 = GROUPED | dict(
    num_hidden_layers=3,
    sliding_window=7,
    sliding_window_pattern=2,
    query_pre_attn_scalar=6,
    rope_theta=2000.0,
    rope_local_base_freq=30.0,
    rope_scaling=dict(rope_type="linear", factor=8.0),
    tie_word_embeddings=False,
)
SETTINGS = {
    "qwen3": GROUPED | dict(use_sliding_window=True, sliding_window=9, max_window_layers=1, rope_theta=1e6),
    "mistral": GROUPED | dict(sliding_window=10),
    "gemma2": GROUPED
    | dict(sliding_window=6, query_pre_attn_scalar=5, attn_logit_softcapping=2.0, final_logit_softcapping=0.75),
    "gemma3_text": GEMMA3,
    "gemma3": dict(
        text_config=GEMMA3 | dict(num_hidden_layers=2),
        vision_config=dict(
            hidden_size=4, intermediate_size=4, num_hidden_layers=1, num_attention_heads=1, image_size=4, patch_size=2
        ),
        mm_tokens_per_image=1,
        tie_word_embeddings=False,
    ),
    "phi3": SHARED
    | dict(
        hidden_size=32,
        intermediate_size=8,
        num_key_value_heads=2,
        sliding_window=20,
        partial_rotary_factor=0.75,
        original_max_position_embeddings=32,
        rope_scaling=dict(type="longrope", short_factor=[1.0, 1.1, 1.3], long_factor=[1.5, 4.0, 9.0]),
    ),
    "gpt_neox": SHARED | dict(num_attention_heads=2, rotary_pct=0.5, rotary_emb_base=50, layer_norm_eps=1e-3),
    "mixtral": GROUPED | dict(intermediate_size=8, num_local_experts=4, sliding_window=12),
    "qwen3_moe": GROUPED
    | dict(
        num_hidden_layers=3,
        mlp_only_layers=[1],
        moe_intermediate_size=8,
        num_experts=5,
        num_experts_per_tok=3,
        norm_topk_prob=True,
    ),
}


def uncached_greedy(model, ids):
    """Also the lead of the closest choice, as in `reference.greedy`."""
    ids, margin = list(ids), 1.0
    for _ in range(LENGTH):
        logits = reference.logits(model, ids)[-1]
        best, second = logits.topk(2).values
        margin = min(margin, float((best - second) / logits.abs().max()))
        ids.append(int(logits.argmax()))
    return ids[-LENGTH:], margin


def draw(folder, ids):
    """Draws weights until the greedy ids, which it returns, are varied and none of them is a near tie."""
    for _ in range(20):
        config = transformers.AutoConfig.for_model(folder.name, **SETTINGS[folder.name])
        model = reference.random_model(config, torch.bfloat16, gain=1.3, bias=0.1)
        model.save_pretrained(folder)
        greedy, margin = uncached_greedy(reference.load(folder), ids)
        if len(set(greedy)) >= 8 and margin > 2e-3:
            return model, greedy
    raise RuntimeError(f"no draw of {folder.name} will do")


def save_native(model, folder):
    with tempfile.TemporaryDirectory() as scratch:
        model.save_pretrained(scratch, save_original_format=False)
        native = Path(scratch) / "model.safetensors"
        if load_file(native).keys() != load_file(folder / "model.safetensors").keys():
            shutil.copyfile(native, folder / "native.safetensors")


def pattern(folder, ids):
    model = reference.load(folder, attn_implementation="eager")
    kinds = getattr(model.config.get_text_config(), "layer_types", None) or ["sliding_attention"]
    layer = -1 if kinds[-1] == "sliding_attention" else -2
    weights = model(torch.tensor([ids]), use_cache=False, output_attentions=True).attentions
    return weights[layer][0, :, -2:].clone(), torch.tensor(len(weights) + layer)


def write(folder):
    shutil.rmtree(folder, ignore_errors=True)
    torch.manual_seed(0)
    ids = torch.randint(VOCABULARY, (LENGTH,)).tolist()
    drawn, greedy = draw(folder, ids)
    save_native(drawn, folder)
    model = reference.load(folder)
    logits = reference.logits(model, ids)
    expected = {
        "ids": torch.tensor(ids),
        "logits": logits,
        "greedy": torch.tensor(greedy),
        "continued_logits": reference.logits(model, ids + greedy)[-4:].clone(),
        "bfloat16_error": reference.l2_error(reference.logits(reference.load(folder, torch.bfloat16), ids), logits),
    }
    expected["pattern"], expected["pattern_layer"] = pattern(folder, ids)
    save_file(expected, folder / "expected.safetensors")
    (generated,), _ = reference.greedy(model, [ids], LENGTH)
    if generated.tolist() != greedy:
        print(f"{folder.name}: with its cache, transformers gives {generated.tolist()}, and without it {greedy}")


for name in sys.argv[1:] or SETTINGS:
    write(FOLDER / name)
