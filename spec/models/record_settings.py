"""Records what transformers makes of the tiny checkpoints under other settings of config.json.

fixtures/settings.json lists the cases: a fixture, the keys to `set` and to `drop`, and the length of the prompt, whose
ids are 7 i mod 300. fixtures/settings.safetensors has each case's last logits, and each activation at `points`.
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
}


def last_logits(fixture, drop, length, set):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(FOLDER / fixture, Path(scratch) / fixture))
        config = json.loads((folder / "config.json").read_text())
        config = {key: value for key, value in config.items() if key not in drop} | set
        (folder / "config.json").write_text(json.dumps(config))
        return reference.logits(reference.load(folder), [7 * i % 300 for i in range(length)])[-1].clone()


recorded = {name: last_logits(**settings) for name, settings in CASES.items()}
recorded["points"] = torch.linspace(-12, 12, 65)
for name in ACT2FN.keys() - {"prelu", "xielu"}:
    recorded[f"activation {name}"] = ACT2FN[name](recorded["points"].double()).float()
save_file(recorded, FOLDER / "settings.safetensors")
lines = (f"  {json.dumps(name)}: {json.dumps(settings)}" for name, settings in CASES.items())
(FOLDER / "settings.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
