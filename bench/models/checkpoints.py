"""Checkpoints of full size, with random weights and a made-up tokenizer."""

import random
from pathlib import Path

import torch
from tokenizers.pre_tokenizers import ByteLevel
from transformers import AutoConfig, AutoModelForCausalLM, GPT2Tokenizer
from transformers.initialization import no_init_weights

SHAPES = Path(__file__).parent.parent / "shapes"
DTYPES = {"GPT-2": torch.float32, "SmolLM2-135M": torch.bfloat16}
LONGEST_TOKEN = 12  # which makes them about as long as GPT-2's, on average


def random_tokenizer(size: int) -> GPT2Tokenizer:
    generator = random.Random(0)
    tokens = sorted(ByteLevel.alphabet())
    vocabulary, merges = {token: i for i, token in enumerate(tokens)}, []
    while len(tokens) < size - 1:
        # The earlier tokens are the shorter ones.
        left, right = (tokens[int(len(tokens) * generator.random() ** 4)] for _ in range(2))
        if len(left + right) <= LONGEST_TOKEN and left + right not in vocabulary:
            vocabulary[left + right] = len(tokens)
            tokens.append(left + right)
            merges.append((left, right))
    return GPT2Tokenizer(vocab=vocabulary | {"<|endoftext|>": size - 1}, merges=merges)


def random_model(config):
    """Several times quicker than the model's own initialisation, with weights of the same spread."""
    with no_init_weights():
        model = AutoModelForCausalLM.from_config(config)
    model.tie_weights()
    torch.manual_seed(0)
    for name, weight in model.requires_grad_(False).named_parameters():
        is_gain = weight.dim() == 1 and name.endswith(".weight")
        weight.uniform_(-0.035, 0.035).add_(int(is_gain))
    return model


def write(name: str, folder: str) -> None:
    config = AutoConfig.from_pretrained(SHAPES / name, dtype=DTYPES[name])
    random_model(config).save_pretrained(folder)
    random_tokenizer(config.vocab_size).save_pretrained(folder)
