"""Writes a tiny GGUF file of each family with llama.cpp's converter: make_gguf.py LLAMA_CPP_FOLDER

The settings are those of the other fixtures, but wide enough for Q8_0 and without what GGUF cannot record. The weights
are first rounded to Q8_0, so transformers' float32 logits in expected.safetensors hold for the files as they are.
"""

import json
import sys
import tempfile
from pathlib import Path

import reference
import torch
import transformers
from safetensors.torch import save_file

sys.path[:0] = [sys.argv[1], sys.argv[1] + "/gguf-py"]
import conversion  # noqa: E402
import gguf  # noqa: E402

FIXTURES = Path(__file__).parent / "fixtures"
IDS = [(7 * i * i + 3 * i) % 64 for i in range(40)]
SHORT = 24  # within LongRoPE's original context

RECORDABLE = {
    "gemma2": dict(query_pre_attn_scalar=8),
    "gemma3_text": dict(query_pre_attn_scalar=8, layer_types=None, sliding_window_pattern=6, _sliding_window_pattern=6),
    "gpt2": dict(n_ctx=128),
    "gpt_neox": dict(rotary_pct=0.5, rope_parameters=dict(rope_type="default", rope_theta=1e4)),
    "llama3": {},
    "mistral": dict(sliding_window=None),
    "mixtral": dict(sliding_window=None),
    "phi3": {},
    "qwen2": {},
    "qwen3": dict(use_sliding_window=False, sliding_window=None, layer_types=None),
    "qwen3_moe": dict(mlp_only_layers=[]),
}
WIDE = {
    "gemma3_text": dict(num_hidden_layers=6),
    "gpt2": dict(n_embd=32, n_head=4, n_positions=48, n_ctx=48, n_layer=1),
    "mixtral": dict(num_hidden_layers=1),
    "qwen2": dict(num_attention_heads=4),
    "qwen3_moe": dict(moe_intermediate_size=32, num_hidden_layers=1),
}


def convert(folder, path, file_type):
    settings = json.loads((folder / "config.json").read_text())
    vocabulary = settings.get("text_config", settings)["vocab_size"]
    (folder / "tokenizer.json").write_text(json.dumps(dict(model=dict(vocab=[0] * vocabulary), added_tokens=[])))
    converter_class = conversion.get_model_class(settings["architectures"][0])
    converter = converter_class(folder, file_type, path, hparams=settings, model_name=path.stem)
    converter.set_vocab = converter._set_vocab_none
    converter.write()


def round_to_q8(model):
    kind = gguf.GGMLQuantizationType.Q8_0
    for name, weight in model.named_parameters():
        rows = weight.data.T if ".c_" in name and weight.ndim == 2 else weight.data
        if rows.ndim > 1:
            rows.copy_(torch.from_numpy(gguf.dequantize(gguf.quantize(rows.float().numpy(), kind), kind)))


def write(name, folder):
    settings = json.loads((FIXTURES / name / "config.json").read_text())
    sizes = {} if name == "gpt2" else dict(hidden_size=32, intermediate_size=32)
    settings |= RECORDABLE[name] | sizes | dict(vocab_size=64, dtype="float32") | WIDE.get(name, {})
    torch.manual_seed(0)
    model = reference.random_model(transformers.AutoConfig.for_model(**settings), torch.float32, gain=1.3, bias=0.1)
    round_to_q8(model)
    model.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(settings))
    convert(folder, FIXTURES / "gguf" / f"{name}.gguf", gguf.LlamaFileType.MOSTLY_Q8_0)
    model = reference.load(folder)
    return torch.cat([reference.logits(model, IDS[:SHORT])[-2:], reference.logits(model, IDS)[-2:]])


if __name__ == "__main__":
    (FIXTURES / "gguf").mkdir(exist_ok=True)
    expected = {"ids": torch.tensor(IDS)}
    for family in RECORDABLE:
        with tempfile.TemporaryDirectory() as scratch:
            expected[family] = write(family, Path(scratch))
    save_file(expected, FIXTURES / "gguf" / "expected.safetensors")
