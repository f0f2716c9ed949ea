"""Records what transformers makes of the tiny checkpoints under other settings of config.json.

fixtures/settings.json lists the cases: a fixture, the keys to `set` and to `drop`, and the length of the prompt, whose
ids are 7 i modulo the vocabulary. fixtures/settings.safetensors has each case's last logits, and each
activation at `points`.
"""

import json
import shutil
import tempfile
from pathlib import Path

import reference
import torch
from safetensors.torch import save_file
from transformers.activations import ACT2FN

FOLDER = Path(__file__).parent / "fixtures"
LLAMA3 = dict(rope_type="llama3", factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0)
LINEAR = dict(rope_type="linear", factor=4.0)
YARN = dict(rope_type="yarn", factor=4.0, original_max_position_embeddings=32, rope_theta=100.0)
LONG = dict(short_factor=[1.0, 1.5, 2.0, 2.5], long_factor=[2.0, 3.0, 5.0, 8.0])
PUBLISHED_GEMMA3 = dict(
    model_type="gemma3_text",
    vocab_size=64,
    hidden_size=16,
    intermediate_size=24,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    head_dim=8,
    sliding_window=5,
)
NEWER = ["rope_parameters", "layer_types"]


def case(fixture, drop=(), length=24, **settings):
    return dict(fixture=fixture, drop=drop, length=length, set=settings)


CASES = {
    "a top-level original context": case("llama3", original_max_position_embeddings=16),
    "llama3 scaling without an original context": case("llama3", rope_parameters=LLAMA3, length=150),
    "a context that linear scaling lengthens": case("llama", rope_parameters=LINEAR, length=150),
    "dynamic scaling": case("llama", rope_parameters=dict(rope_type="dynamic", factor=4.0), length=128),
    "rope_scaling beside rope_parameters": case("qwen2", rope_scaling=dict(type="linear", factor=2.0)),
    "GPT-2's aliases": case(
        "gpt2",
        drop=["n_embd", "n_layer", "n_head", "n_positions"],
        hidden_size=24,
        num_hidden_layers=2,
        num_attention_heads=3,
        max_position_embeddings=128,
    ),
    "GPT-2's aliases beside its own keys": case("gpt2", num_attention_heads=6, num_hidden_layers=1),
    "GPT-2's defaults": case("gpt2", drop=["n_head", "layer_norm_epsilon", "activation_function", "n_inner"]),
    "GPT-2 without scaled attention": case("gpt2", scale_attn_weights=False, reorder_and_upcast_attn=True),
    "Llama's defaults": case("llama", drop=["max_position_embeddings", "rms_norm_eps", "head_dim"], length=150),
    "Qwen2's defaults": case("qwen2", drop=["max_position_embeddings", "layer_types", "rope_parameters"], length=150),
    "a window that is switched off": case("qwen2", drop=["layer_types"], sliding_window=4, max_window_layers=0),
    "a window past the last layer": case(
        "qwen2", drop=["layer_types"], use_sliding_window=True, sliding_window=4, max_window_layers=2
    ),
    "a window that layer_types overrules": case(
        "qwen2", use_sliding_window=True, sliding_window=4, max_window_layers=0
    ),
    "a window as long as the context": case(
        "qwen2", drop=["layer_types"], length=128, use_sliding_window=True, sliding_window=128, max_window_layers=0
    ),
    "a Llama window as long as the context": case("llama", length=128, sliding_window=128),
    "a window that is null": case(
        "qwen2",
        drop=["layer_types"],
        use_sliding_window=True,
        sliding_window=None,
        max_window_layers=0,
        max_position_embeddings=8192,
    ),
    "a window beyond 32 bits": case("llama", sliding_window=2**40),
    "an epsilon of 0": case("llama", rms_norm_eps=0.0),
    "GPT-2's epsilon of 0": case("gpt2", layer_norm_epsilon=0.0),
    "gelu_fast": case("gpt2", activation_function="gelu_fast"),
    "relu2": case("llama", hidden_act="relu2"),
    "Qwen2's window in the last layer": case(
        "qwen2", drop=["layer_types"], use_sliding_window=True, sliding_window=4, max_window_layers=1
    ),
    "Qwen2's window in the first layer": case(
        "qwen2", use_sliding_window=True, sliding_window=4, layer_types=["sliding_attention", "full_attention"]
    ),
    "YaRN": case("qwen3", rope_parameters=YARN, length=100),
    "YaRN added to a published file": case(
        "qwen3", drop=NEWER, length=150, rope_theta=1e6, rope_scaling=dict(type="yarn", factor=4.0)
    ),
    "YaRN with its own blend": case("llama3", rope_parameters=YARN | dict(beta_fast=4, beta_slow=0.5, truncate=False)),
    "YaRN with an attention factor": case("mistral", rope_parameters=YARN | dict(attention_factor=0.7)),
    "YaRN with two scales": case("mistral", rope_parameters=YARN | dict(mscale=2.0, mscale_all_dim=0.5)),
    "YaRN without a factor": case("mistral", rope_parameters=YARN | dict(factor=None)),
    "YaRN on a part of each head": case("gpt_neox", rope_parameters=YARN | dict(partial_rotary_factor=0.75)),
    "LongRoPE at the original context": case("phi3", length=32),
    "LongRoPE just past the original context": case("phi3", length=33),
    "LongRoPE as Phi-3 has it": case(
        "phi3", drop=[*NEWER, "partial_rotary_factor"], length=40, rope_scaling=LONG | dict(type="longrope")
    ),
    "LongRoPE under its first name": case(
        "phi3", drop=[*NEWER, "partial_rotary_factor"], length=40, rope_scaling=LONG | dict(type="yarn")
    ),
    "LongRoPE with its own factor": case(
        "qwen3", rope_parameters=LONG | dict(rope_type="longrope", factor=9.0, original_max_position_embeddings=16)
    ),
    "Phi-4's plain RoPE": case("phi3", drop=NEWER, rope_theta=250000, partial_rotary_factor=1.0, sliding_window=None),
    "Mistral without a window": case("mistral", drop=NEWER, rope_theta=1e6, sliding_window=None),
    "Mistral's defaults": case("mistral", drop=[*NEWER, "sliding_window", "rms_norm_eps"]),
    "Mistral with layer_types": case("mistral", layer_types=["full_attention", "sliding_attention"]),
    "Mixtral's defaults": case("mixtral", drop=[*NEWER, "sliding_window", "rms_norm_eps", "num_experts_per_tok"]),
    "Qwen3-MoE as published": case("qwen3_moe", drop=[*NEWER, "num_local_experts"], num_experts=5, rope_theta=1e6),
    "experts that are not normalised": case("qwen3_moe", drop=["norm_topk_prob"]),
    "Qwen3-MoE with a window": case("qwen3_moe", use_sliding_window=True, sliding_window=4),
    "Gemma 2 as published": case(
        "gemma2", drop=[*NEWER, "tie_word_embeddings", "attn_logit_softcapping", "final_logit_softcapping"]
    ),
    "Gemma 2 without caps": case("gemma2", attn_logit_softcapping=None, final_logit_softcapping=None),
    "Gemma 3 as published": case(
        "gemma3_text", drop=NEWER, rope_theta=900, rope_local_base_freq=20, rope_scaling=LINEAR
    ),
    "Gemma 3's defaults": case("gemma3_text", drop=[*NEWER, "sliding_window_pattern", "query_pre_attn_scalar"]),
    "Gemma 3 with caps": case("gemma3_text", attn_logit_softcapping=1.0, final_logit_softcapping=2.0),
    "multimodal Gemma 3 as published": case("gemma3", text_config=PUBLISHED_GEMMA3),
    "Pythia as published": case("gpt_neox", drop=NEWER, rotary_pct=0.75, rotary_emb_base=20),
    "GPT-NeoX's defaults": case("gpt_neox", drop=[*NEWER, "layer_norm_eps", "hidden_act", "attention_bias"]),
    "GPT-NeoX with one branch after the other": case("gpt_neox", use_parallel_residual=False),
    "GPT-NeoX with an odd part of each head": case("gpt_neox", drop=NEWER, rotary_pct=0.4),
}


def last_logits(fixture, drop, length, set):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(FOLDER / fixture, Path(scratch) / fixture))
        config = json.loads((folder / "config.json").read_text())
        config = {key: value for key, value in config.items() if key not in drop} | set
        (folder / "config.json").write_text(json.dumps(config))
        model = reference.load(folder)
        vocabulary = model.config.get_text_config().vocab_size
        return reference.logits(model, [7 * i % vocabulary for i in range(length)])[-1].clone()


recorded = {name: last_logits(**settings) for name, settings in CASES.items()}
recorded["points"] = torch.linspace(-12, 12, 65)
for name in ACT2FN.keys() - {"prelu", "xielu"}:
    recorded[f"activation {name}"] = ACT2FN[name](recorded["points"].double()).float()
save_file(recorded, FOLDER / "settings.safetensors")
lines = (f"  {json.dumps(name)}: {json.dumps(settings)}" for name, settings in CASES.items())
(FOLDER / "settings.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
