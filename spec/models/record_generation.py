"""Writes recorded/generation.json: transformers' replies and scores with fixtures/llama, under many settings."""

import json
import shutil
import tempfile
from pathlib import Path

import reference
import torch
from transformers import LogitsProcessorList, PreTrainedTokenizerFast

HERE = Path(__file__).parent
FIXTURE = HERE / "fixtures/llama"
TOKENS = 40
TEMPLATE = (
    "{{ bos_token }}{% for tool in tools or [] %}{{ tool.name }} {% endfor %}"
    "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}{{ speaker or 'assistant' }}:{% endif %}"
)

tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(FIXTURE / "tokenizer.json"), bos_token="<|begin_of_text|>")
model = reference.load(FIXTURE)
prompts = [tokenizer.encode("The star in the north is brighter than the others."), tokenizer.encode("to be"), [7]]


def reply(model, ids, **options):
    output = model.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=TOKENS, pad_token_id=0, **options)
    return output[0, len(ids) :].tolist()


def from_files(settings, in_config=False):
    """The replies of a checkpoint that has these settings in generation_config.json, or in config.json alone."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(FIXTURE, folder, dirs_exist_ok=True)
        path = Path(folder, "config.json" if in_config else "generation_config.json")
        path.write_text(json.dumps((json.loads(path.read_text()) if in_config else {"eos_token_id": 0}) | settings))
        if in_config:
            Path(folder, "generation_config.json").unlink()
        changed = reference.load(folder)
    replies = [reply(changed, ids) for ids in prompts]
    assert replies != plain, f"{settings} changes nothing"
    return {"settings": settings, "in_config": in_config, "replies": replies}


def with_options(options):
    """transformers has no presence or frequency penalty, so those follow the formula of OpenAI's API."""

    def subtract(start):
        def processor(ids, scores):
            counts = torch.bincount(ids[0, start:], minlength=scores.shape[1])
            presence, frequency = options.get("presence_penalty", 0), options.get("frequency_penalty", 0)
            return scores - counts * frequency - (counts > 0) * presence

        return LogitsProcessorList([processor])

    known = {"repetition_penalty": options.get("repetition_penalty")}
    known["sequence_bias"] = [[[token], amount] for token, amount in options.get("logit_bias", [])] or None
    replies = [reply(model, ids, logits_processor=subtract(len(ids)), **known) for ids in prompts]
    assert replies != plain, f"{options} changes nothing"
    return {"options": options, "replies": replies}


def kept(settings):
    """The tokens that sampling can give first."""
    options = dict(do_sample=True, max_new_tokens=1, pad_token_id=0, output_scores=True, return_dict_in_generate=True)
    scores = model.generate(torch.tensor(prompts[1:2]), **options, **({"top_k": 0} | settings)).scores[0][0]
    ids = scores.isfinite().nonzero().flatten()
    assert scores.softmax(-1)[ids].min() > 0.015, f"with {settings} a thousand draws may miss a token"
    return {"settings": settings, "ids": ids.tolist()}


def logprobs(ids, continuation):
    rows = reference.logits(model, ids + continuation)[len(ids) - 1 : -1].double().log_softmax(-1)
    return rows, [round(row[token].item(), 6) for row, token in zip(rows, continuation, strict=True)]


def penalized_logprobs():
    ids = reply(model, prompts[0], repetition_penalty=1.5)[:8]
    rows, chosen = logprobs(prompts[0], ids)
    values, best = rows.topk(3)
    return {"ids": ids, "chosen": chosen, "best_ids": best.tolist(), "best": values.round(decimals=6).tolist()}


def score(prompt, continuation):
    ids, whole = tokenizer.encode(prompt), tokenizer.encode(prompt + continuation)
    shared = next(n for n in range(len(ids), 0, -1) if ids[:n] == whole[:n])
    return {"prompt": prompt, "continuation": continuation, "logprobs": logprobs(whole[:shared], whole[shared:])[1]}


def chat(messages, **variables):
    ids = tokenizer.apply_chat_template(messages, chat_template=TEMPLATE, add_generation_prompt=True, **variables)
    return {"messages": messages, "reply": reply(model, ids["input_ids"])}


def from_embeddings():
    vectors = 0.3 * torch.arange(5 * model.config.hidden_size).sin().reshape(1, 5, -1)
    return model.generate(inputs_embeds=vectors, max_new_tokens=TOKENS, repetition_penalty=1.5)[0].tolist()


plain = [reply(model, ids) for ids in prompts]
first, second = plain[0], plain[1]
greeting = [{"role": "user", "content": "the star"}]
recorded = {
    "prompts": prompts,
    "checkpoints": [
        from_files({"repetition_penalty": 1.5}),
        from_files({"repetition_penalty": 1.3, "no_repeat_ngram_size": 3}, in_config=True),
        from_files({"no_repeat_ngram_size": 1}),
        from_files({"no_repeat_ngram_size": 2}),
        from_files({"suppress_tokens": first[:2], "begin_suppress_tokens": second[:1]}),
        from_files({"bad_words_ids": [first[3:6], second[:1], [prompts[0][-1], first[0]], [0]]}),
        from_files({"bad_words_ids": [first[3:6], second[1:3]]}),
        from_files({"sequence_bias": [[first[1:3], -50.0], [[5], 1.5], [[second[0], 9], 50.0]]}),
        from_files({"eos_token_id": [first[2], second[1]], "min_new_tokens": 6}),
        from_files({"eos_token_id": second[1], "min_length": len(prompts[1]) + 2}),
        from_files({"forced_bos_token_id": 3, "forced_eos_token_id": 4, "begin_suppress_tokens": plain[2][:2]}),
    ],
    "options": [
        with_options({"repetition_penalty": 0.8}),
        with_options({"presence_penalty": 1.5}),
        with_options({"frequency_penalty": 0.25}),
        with_options(
            {"logit_bias": [[first[0], -3.0], [9, 4.0]], "repetition_penalty": 1.2, "frequency_penalty": -0.125}
        ),
    ],
    "filters": [
        kept({"typical_p": 0.1}),
        kept({"epsilon_cutoff": 0.015}),
        kept({"epsilon_cutoff": 0.9}),
        kept({"eta_cutoff": 0.7, "top_k": 40, "temperature": 0.7}),
        kept({"temperature": 1.5, "top_k": 60, "top_p": 0.8, "typical_p": 0.5}),
        kept({"min_p": 0.2, "typical_p": 0.9, "epsilon_cutoff": 0.04}),
    ],
    "logprobs": penalized_logprobs(),
    "scores": [
        *(score("The star in the north", ending) for ending in (" is brighter.", " was", ".", " shone all night")),
        score("to be", " or not to be"),
        score("in ", "the north"),
    ],
    "template": TEMPLATE,
    "chats": [
        chat(greeting),
        chat([*greeting, {"role": "assistant", "content": "north"}, *greeting]),
        chat(greeting, tools=[{"name": "clock"}], speaker="keeper"),
    ],
    "from_embeddings": from_embeddings(),
}
lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in recorded.items())
(HERE / "recorded/generation.json").write_text("{\n" + lines + "\n}\n")
