"""Writes fixtures/folders.json: files beside a tokenizer.json, and what transformers' AutoTokenizer makes of them.

With `--random COUNT PATH` it writes that many random folders to PATH instead, for TYCHO_TEST_FOLDERS.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from make_fixtures import FOLDER, added, byte_level, write
from transformers import AutoTokenizer

TEXTS = ["the<cat> <dog> a<s>b</s> <pad>x<img>[PAD]<|endoftext|>", "a <tool_call> <|im_end|> <|padding|>there . It 's"]
GENERIC = dict(tokenizer_class="PreTrainedTokenizerFast")
GPT2, QWEN2 = dict(tokenizer_class="GPT2Tokenizer"), dict(tokenizer_class="Qwen2Tokenizer")


def entry(content, special=False, **flags):
    return {key: value for key, value in added(content, special, **flags).items() if key != "id"}


def typed(content, **flags):
    return {"__type": "AddedToken", "content": content, **flags}


def folder(style="gpt2", members=None, **files):
    return dict(style=style, members=members or {}, files={f"{name}.json": value for name, value in files.items()})


def chosen_folders():
    def settings(base, style="gpt2", members=None, **values):
        return folder(style, members, tokenizer_config=base | values)

    decoder = {"1000": entry("<dog>"), "901": entry("<s>", True, lstrip=True), "900": entry("<cat>", True, rstrip=True)}
    yield "added_tokens_decoder, in the order of its ids", settings(GENERIC, added_tokens_decoder=decoder)
    changed = {"903": entry("<tool_call>", True, lstrip=True)}
    yield "flags that override tokenizer.json", settings(GENERIC, "qwen2", added_tokens_decoder=changed)
    roles = dict(image_token="<img>", pad_token="<pad>", eos_token=typed("</s>", rstrip=True), bos_token="<s>")
    yield "special tokens by role", settings(GENERIC, unk_token=None, additional_special_tokens=["<cat>"], **roles)
    yield "a special token of the vocabulary", settings(GENERIC, sep_token="t")
    yield "a role for a plain added token", settings(GENERIC, "qwen2", pad_token="<tool_call>")
    yield "the same under Qwen2Tokenizer", settings(QWEN2, "qwen2", pad_token="<tool_call>")
    yield "extra_special_tokens as a list", settings(GENERIC, extra_special_tokens=["<dog>", "<cat>"])
    yield "extra_special_tokens by role", settings(GENERIC, extra_special_tokens=dict(pet_token="<dog>"))
    yield "split_special_tokens", settings(GENERIC, "qwen2", split_special_tokens=True)
    yield "add_prefix_space under GPT2Tokenizer", settings(GPT2, add_prefix_space=True)
    yield "add_prefix_space under Qwen2Tokenizer", settings(QWEN2, "qwen2", add_prefix_space=True)
    codegen = dict(tokenizer_class="CodeGenTokenizer")
    yield "add_prefix_space under CodeGenTokenizer", settings(codegen, add_prefix_space=True)
    yield "add_prefix_space, which the generic class ignores", settings(GENERIC, add_prefix_space=True)
    yield "add_prefix_space left out", settings(GPT2, members=dict(pre_tokenizer=byte_level(True)))
    spaced = dict(add_prefix_space=True)
    yield "the class of the model's type", folder(tokenizer_config=spaced, config=dict(model_type="gpt2"))
    yield "a wrong class for Qwen2", folder("qwen2", tokenizer_config=GENERIC | spaced, config=dict(model_type="qwen2"))
    yield "the default tokens of a class", settings(dict(tokenizer_class="GPTNeoXTokenizerFast"))
    ends = dict(bos_token="<s>", eos_token="</s>", add_eos_token=True)
    yield "add_bos_token, which yields to tokenizer.json", settings(GPT2, add_bos_token=True, **ends)
    yield "add_bos_token off, which yields too", settings(GENERIC, "llama3", add_bos_token=False, **ends)
    ignored = dict(clean_up_tokenization_spaces=True, model_max_length=2, padding_side="left")
    yield "settings without effect", settings(GENERIC, **ignored)
    padding = dict(strategy=dict(Fixed=99), direction="Left", pad_id=0, pad_type_id=0, pad_token="[PAD]")
    truncation = dict(direction="Right", max_length=2, strategy="LongestFirst", stride=0)
    yield "saved padding and truncation", settings(GENERIC, members=dict(padding=padding, truncation=truncation))
    old = dict(
        special_tokens_map=dict(
            eos_token=entry("</s>", rstrip=True), pad_token="<pad>", additional_special_tokens=["<img>"]
        ),
        added_tokens={"<pad>": 901, "<cat>": 900},
    )
    yield "the older files", folder(tokenizer_config=GENERIC | dict(eos_token="<s>"), **old)
    pictured = GENERIC | dict(image_token=typed("<img>"))
    yield (
        "a role that the older file clears",
        folder(tokenizer_config=pictured, special_tokens_map=dict(image_token=None)),
    )
    forced = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
    yield "a forced clean-up", settings(GENERIC, clean_up_tokenization_spaces=True, **{forced: True})
    yield "a clean-up of Unigram's text", settings(GENERIC, "t5", clean_up_tokenization_spaces=True)
    bert = dict(tokenizer_class="BertTokenizer", clean_up_tokenization_spaces=True)
    yield "the default tokens of BertTokenizer", settings(bert, "bert")
    yield "do_lower_case off", settings(bert, "bert", do_lower_case=False)
    llama = dict(tokenizer_class="LlamaTokenizer", add_prefix_space=False)
    yield "add_prefix_space off under LlamaTokenizer", settings(llama, "llama2")
    yield "the older files, replaced", folder(tokenizer_config=GENERIC | dict(added_tokens_decoder=decoder), **old)


def random_folder(generator):
    contents = ["<cat>", "<dog>", "<s>", "</s>", "<pad>", "<img>", "<tool_call>", "<|endoftext|>", "t"]

    def some(values):
        return {key: value for key, value in values.items() if generator.random() < 0.4}

    def flags(*names):
        return some({name: generator.random() < 0.5 for name in ("lstrip", "rstrip", "single_word", *names)})

    def roles(make):
        names = ["eos_token", "bos_token", "pad_token", "unk_token", "image_token"]
        picks = (generator.choice(contents) for _ in names)
        pairs = zip(names, picks, strict=True)
        values = {name: generator.choice([pick, pick, make(pick), None]) for name, pick in pairs}
        return some(values | dict(additional_special_tokens=generator.sample(contents, 2)))

    style, base = generator.choice([("gpt2", GENERIC), ("gpt2", GPT2), ("qwen2", GENERIC), ("qwen2", QWEN2)])
    own = json.loads((FOLDER / f"{style}.json").read_text())["added_tokens"]
    fresh = [content for content in generator.sample(contents[:6], 3)]
    decoder = {token.pop("id"): token | flags() for token in own}
    decoder |= {910 + i: dict(content=content) | flags("special", "normalized") for i, content in enumerate(fresh)}
    values = dict(added_tokens_decoder=decoder, add_prefix_space=True, split_special_tokens=True)
    old = dict(
        special_tokens_map=roles(lambda content: dict(content=content) | flags()),
        added_tokens={content: 910 + i for i, content in enumerate(fresh)},
    )
    settings = base | some(values) | roles(lambda content: typed(content, **flags()))
    return folder(style, tokenizer_config=settings, **some(old))


def record(name, case):
    content = json.loads((FOLDER / f"{case['style']}.json").read_text()) | case["members"]
    with tempfile.TemporaryDirectory() as path:
        for file, value in (case["files"] | {"tokenizer.json": content}).items():
            Path(path, file).write_text(json.dumps(value))
        tokenizer = AutoTokenizer.from_pretrained(path)
    cases = [
        dict(ids=ids, decoded=tokenizer.decode(ids), skipped=tokenizer.decode(ids, skip_special_tokens=True))
        for ids in (tokenizer(text).input_ids for text in TEXTS)
    ]
    files = {file: json.dumps(value) for file, value in case["files"].items()}  # as text, to keep order and nulls
    roles = {role: str(token) for role, token in tokenizer.special_tokens_map.items()}
    return case | dict(name=name, files=files, size=len(tokenizer), special_tokens=roles, texts=TEXTS, cases=cases)


if __name__ == "__main__":
    if "--random" in sys.argv:
        cases = [record(f"seed {seed}", random_folder(random.Random(seed))) for seed in range(int(sys.argv[2]))]
        Path(sys.argv[3]).write_text(json.dumps(cases))
    else:
        write("folders", [record(name, case) for name, case in chosen_folders()])
