"""What transformers says about a model, for the scripts beside this one. measure.lua has the same two errors."""

import torch
import transformers
from transformers.pytorch_utils import Conv1D

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
torch.set_grad_enabled(False)
torch.set_float32_matmul_precision("highest")  # no TF32


def max_error(actual, expected):
    """The relative error that judges float32."""
    return (actual - expected).abs().max() / expected.abs().max()


def l2_error(actual, expected):
    """The relative error that judges the half types, where the largest difference is mostly luck."""
    return ((actual - expected).double().norm() / expected.double().norm()).float()


def with_every_cap(model):
    """transformers' default attention leaves out Gemma 2's soft cap."""
    if model.config.model_type == "gemma2":
        model.set_attn_implementation("eager")
    return model


def load(source, dtype=torch.float32, **options):
    return with_every_cap(transformers.AutoModelForCausalLM.from_pretrained(source, dtype=dtype, **options))


def empty_model(config, dtype):
    return with_every_cap(transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval())


def random_model(config, dtype, gain, bias):
    """transformers' own initial values would hide mistakes: norms of 1, biases of 0, and nearly even attention.

    Here a matrix multiplies the size of its input by `gain`, and a bias has the standard deviation `bias`.
    """
    model = empty_model(config, dtype)
    for module in model.modules():
        for name, values in module.named_parameters(recurse=False):
            if name == "bias":
                values.normal_(0, bias)
            elif values.dim() == 1:
                middle = 0 if type(module).__name__.startswith("Gemma") else 1  # Gemma's norms add the 1
                values.uniform_(middle - 0.5, middle + 0.5)
            else:
                inputs = values.shape[0 if isinstance(module, Conv1D) else -1]
                values.normal_(0, gain / inputs**0.5)
    if config.model_type.startswith("gemma") and config.tie_word_embeddings:
        # Gemma scales the embeddings up, so each token would predict itself.
        model.get_input_embeddings().weight.mul_(min(0.125, config.hidden_size**-0.5))
    return model


def logits(model, ids):
    return model(torch.tensor([ids], device=model.device), use_cache=False).logits[0].float()


def greedy_steps(model, prompts, count):
    """The next `count` ids of each prompt, going on past any eos, and the margin of each choice.

    A margin is the lead of the best logit over the second, relative to the largest as in `max_error`.
    """
    longest = max(map(len, prompts))
    ids = torch.tensor([[0] * (longest - len(prompt)) + prompt for prompt in prompts], device=model.device)
    mask = torch.tensor([[0] * (longest - len(prompt)) + [1] * len(prompt) for prompt in prompts], device=model.device)
    model.generation_config = transformers.GenerationConfig()  # or the checkpoint's eos and penalties would apply
    output = model.generate(
        ids, attention_mask=mask, max_new_tokens=count, output_logits=True, return_dict_in_generate=True
    )
    steps = torch.stack(output.logits, dim=1)
    best, second = steps.topk(2).values.unbind(-1)
    return output.sequences[:, longest:].contiguous(), (best - second) / steps.abs().amax(-1)


def greedy(model, prompts, count):
    """The same with only the margin of each prompt's closest choice."""
    ids, margins = greedy_steps(model, prompts, count)
    return ids, margins.amin(-1)
