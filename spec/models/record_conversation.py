"""Writes recorded/conversation.json: a conversation with a real model in transformers, for real_chat.lua."""

import json
from pathlib import Path

import reference
from transformers import AutoTokenizer

NAME, REVISION = "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"
TURNS = [
    ("What is the capital of France?", {}),
    ("Why does iron rust? Answer in one sentence.", {}),
    ("Écris un mot sur le café ☕.", {"repetition_penalty": 1.3}),
    ("What did I ask you first?", {}),
]
MAX_TOKENS = 60

model, tokenizer = reference.load(NAME, revision=REVISION), AutoTokenizer.from_pretrained(NAME, revision=REVISION)
messages, turns = [], []
for question, options in TURNS:
    messages.append({"role": "user", "content": question})
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    ids = model.generate(**inputs, max_new_tokens=MAX_TOKENS, **options)[0, inputs["input_ids"].shape[1] :]
    text = tokenizer.decode(ids, skip_special_tokens=True)
    messages.append({"role": "assistant", "content": text})
    options = options | {"max_tokens": MAX_TOKENS}
    turns.append({"question": question, "options": options, "text": text, "ids": ids.tolist()})

lines = ",\n".join(json.dumps(turn, ensure_ascii=False) for turn in turns)
path = Path(__file__).parent / "recorded/conversation.json"
path.write_text(f'{{"name": "{NAME}", "revision": "{REVISION}", "turns": [\n{lines}\n]}}\n')
