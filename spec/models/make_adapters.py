"""Has PEFT write an adapter for some of the tiny checkpoints, in fixtures/adapters/, which is named after its base.

expected.safetensors there has the last 4 rows of logits of each, for its base's prompt, with the adapter not merged.
"""

import shutil
from pathlib import Path

import reference
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file

FIXTURES = Path(__file__).parent / "fixtures"
FOLDER = FIXTURES / "adapters"
SETTINGS = {
    "llama": dict(
        target_modules=["q_proj", "v_proj", "down_proj"],
        use_rslora=True,
        rank_pattern={"v_proj": 1},
        alpha_pattern={r"layers\.1\..*\.q_proj": 1, "q_proj": 5, "^down_proj": 9},
    ),
    "gpt2": dict(target_modules=["c_attn", "c_proj"], bias="lora_only"),
    "gemma2": dict(target_modules=["embed_tokens", "k_proj"]),
    "gemma3": dict(target_modules=["q_proj", "lm_head"]),
    "mistral": dict(target_modules=["embed_tokens", "o_proj", "up_proj"], use_dora=True),
    "gpt_neox": dict(target_modules=["query_key_value"], lora_bias=True, modules_to_save=["lm_head"]),
}

shutil.rmtree(FOLDER, ignore_errors=True)
expected = {}
for name, settings in SETTINGS.items():
    torch.manual_seed(0)
    ids = load_file(FIXTURES / name / "expected.safetensors")["ids"].tolist()
    model = get_peft_model(reference.load(FIXTURES / name), LoraConfig(r=2, lora_alpha=3, **settings))
    for values in model.parameters():
        if values.requires_grad:
            values.add_(torch.randn_like(values) * 0.15)
    model.peft_config["default"].base_model_name_or_path = name
    model.save_pretrained(FOLDER / name, save_embedding_layers=name == "mistral")
    (FOLDER / name / "README.md").unlink()
    adapted = PeftModel.from_pretrained(reference.load(FIXTURES / name), FOLDER / name)
    expected[name] = reference.logits(adapted, ids)[-4:].clone()
    before = reference.logits(reference.load(FIXTURES / name), ids)[-4:]
    assert reference.max_error(expected[name], before) > 0.02, f"the adapter changes {name} too little"
save_file(expected, FOLDER / "expected.safetensors")
