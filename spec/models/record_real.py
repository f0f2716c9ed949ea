"""Records in recorded/ what transformers computes from real weights in float32, for real.lua. Needs the network.

| entry | holds |
|---|---|
| metadata: name, revision, prompt.N, text.N | the checkpoint; a prompt, and its greedy ids decoded |
| ids.N, greedy.N | the prompt's ids, and the next 64 at most, going on past any eos |
| columns, logits.N | a few ids of the vocabulary, and their logits at every position |
| top.N | the largest logits at every position |
"""

import sys
from pathlib import Path

import reference
import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer

FOLDER = Path(__file__).parent / "recorded"
CHECKPOINTS = {
    "gpt2": ("openai-community/gpt2", "607a30d783dfa663caf39e06633721c8d4cfcd7e"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"),
    "pythia": ("EleutherAI/pythia-70m", "a39f36b100fe8a5377810d56c3f4789b9c53ac42"),
}
COLUMNS, TOP = 48, 4
# All of Pythia's logits lie near 1,000, so rounding decides a choice that leads by less. Its ids end before that.
TIES = {"pythia": 3e-5}

STORY = """The observatory stood on the only hill of the island, and for eleven years its keeper had climbed to it every
clear evening with a lamp, a loaf and a notebook. She had no telescope. Her instruments were a brass quadrant as tall as
a door, a pair of clocks that never quite agreed, and a length of silk thread with a lead weight at its end. With these
she measured the height of each bright star as it crossed the meridian, wrote the figure down, and waited for the next.

The fishermen thought the work harmless. They brought her coal in October and asked her about the weather, of which she
knew less than they did. Once a year a boat came from the mainland to take away her tables, and once a year it brought a
letter which said that the tables had been received. Nobody had ever told her whether they were read.

In the twelfth winter she noticed that one star was late. It was not late by much: four seconds on the first night, five
on the second, and then four again. She blamed the clocks, cleaned them both, and found that the star was still late.
She blamed the quadrant, and spent a week of frost checking it against the plumb line. She blamed her own eyes, and
taught the baker's son to call out the crossings while she sat with her back to the sky. The boy was careless about most
things, but he had no idea what answer she wanted, and by the end of January his figures were the same as hers.

There remained the old notebooks, forty of them, in a chest beneath the stairs. She carried them down to the kitchen,
where it was warm, and began to copy out every line on which the star appeared. It took her nine days. When she laid the
pages side by side on the floor, she saw that"""
PROMPTS = [
    "Once",
    'def median(values):\n    """Return the middle of a list of numbers."""\n',
    "<|im_start|>user\nWhy is the sky blue, and why are sunsets red?<|im_end|>\n<|im_start|>assistant\n",
    "Menu du café, 14 février: crème brûlée 7,50 €; 抹茶 🍵 4 €;",
    STORY,
]


def record(short_name, name, revision):
    model = reference.load(name, revision=revision)
    tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
    columns = torch.linspace(0, model.config.vocab_size - 1, COLUMNS).long()
    tensors, metadata = {"columns": columns}, {"name": name, "revision": revision}
    for n, prompt in enumerate(PROMPTS, 1):
        ids = tokenizer.encode(prompt)
        logits = reference.logits(model, ids)
        (greedy,), (margins,) = reference.greedy_steps(model, [ids], 64)
        clear = int((margins > TIES.get(short_name, 0)).cumprod(0).sum())
        greedy, margin = greedy[:clear].clone(), margins[:clear].min()
        print(f"{name}: {len(ids)} ids, then {clear}; the closest greedy choice leads by {margin:.1e}")
        tensors |= {
            f"ids.{n}": torch.tensor(ids),
            f"greedy.{n}": greedy,
            f"logits.{n}": logits[:, columns],
            f"top.{n}": logits.topk(TOP).values,
        }
        metadata |= {f"prompt.{n}": prompt, f"text.{n}": tokenizer.decode(greedy, clean_up_tokenization_spaces=False)}
    save_file(tensors, FOLDER / f"{short_name}.safetensors", metadata)


FOLDER.mkdir(exist_ok=True)
for short_name in sys.argv[1:] or CHECKPOINTS:
    record(short_name, *CHECKPOINTS[short_name])
