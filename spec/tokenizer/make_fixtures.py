"""Writes fixtures/: four small tokenizers, and what Hugging Face's `tokenizers` makes of them.

| file | holds |
|---|---|
| STYLE.json | a tokenizer with the settings of that model, and a vocabulary of its own |
| texts.json | the texts for STYLE.ids.json and for the real tokenizers' real_NAME.ids.json |
| variants.json | changes to gpt2.json, each with texts, their ids, and those ids decoded |
| long_word.json | for each style, the count and checksum of the ids of 1 MB that is not cut into words |
| decoded.json | random ids of gpt2.json, and their text |

With --real it also writes the files of the real tokenizers, which it downloads.
"""

import functools
import itertools
import json
import random
import sys
from pathlib import Path

from texts import CHOSEN, random_texts
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

FOLDER = Path(__file__).parent / "fixtures"
REAL = {
    "gpt2": ("openai-community/gpt2", "607a30d783dfa663caf39e06633721c8d4cfcd7e"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac"),
}
TEXTS = CHOSEN + random_texts(1, 150)
LONG_WORD = "".join(TEXTS) * 250

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LLAMA3 = CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
QWEN2 = LLAMA3.replace("{1,3}", "")
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
PATTERNS = {
    "letters by case": rf"[^\r\n\p{{L}}\p{{N}}]?(?:{UPPER}*{LOWER}+|{UPPER}+{LOWER}*){CONTRACTIONS}?|\s+(?!\S)",
    "possessive and lazy repeats": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{2,}?|(?>\s+)\n",
    "a class in a class": r" ?[^(\s|[.,!?…。，、।۔،])]+",
    "ranges and escaped punctuation": "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[一-龥぀-ゟ゠-ヿ]+|[\r\n]+",
    "scripts and negated properties": r"\p{Han}+|\p{Cyrillic}|\P{L}\p{^N}",
    "characters by number": r"\u0020\x74|[\x{4e00}-\u9fff]+|[\t\f\v]|\d\D",
    "anchors": r"\A.|^\p{L}|\s+$|.\z",
    "looking behind": r"(?<=\p{L})\p{N}|(?<!\s)\p{L}(?=\p{L})",
    "a repeated group": r"(\p{L}|\p{N}){2}|(?:\s|-)+|{",
}


def byte_level(add_prefix_space=False, use_regex=True):
    return dict(type="ByteLevel", add_prefix_space=add_prefix_space, trim_offsets=True, use_regex=use_regex)


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return dict(type="Split", pattern={kind: pattern}, behavior=behavior, invert=invert)


def steps(*items):
    return dict(type="Sequence", pretokenizers=items)


def digits(individual):
    return dict(type="Digits", individual_digits=individual)


def added(content, special=False, **flags):
    defaults = dict(single_word=False, lstrip=False, rstrip=False, normalized=not special, special=special)
    return dict(id=0, content=content, **defaults | flags)


def template(before, after=()):
    def items(ids):
        return [{"SpecialToken": dict(id=str(ids), type_id=0)}] if ids else []

    single = [*items(before), {"Sequence": dict(id="A", type_id=0)}, *items(after)]
    tokens = {str(ids): dict(id=str(ids), ids=ids, tokens=["?"] * len(ids)) for ids in (before, after) if ids}
    return dict(type="TemplateProcessing", single=single, pair=single, special_tokens=tokens)


def train(seed, size, specials=()):
    """The corpus is not cut into words. So merges cross the cuts, and a wrong cut gives wrong ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, initial_alphabet=alphabet, special_tokens=list(specials), show_progress=False
    )
    tokenizer.train_from_iterator(random_texts(seed, 20000), trainer)
    return json.loads(tokenizer.to_str()) | dict(decoder=byte_level(True), post_processor=byte_level(True))


def reference(settings):
    return Tokenizer.from_str(json.dumps(settings))


def append_tokens(settings, *tokens):
    first = len(settings["model"]["vocab"])
    settings["added_tokens"] = [token | dict(id=first + i) for i, token in enumerate(tokens)]
    return first


def make_styles(size=900):
    gpt2 = train(2, size, ["<|endoftext|>"]) | dict(pre_tokenizer=byte_level())
    # As in old files: no type, and each merge is one string.
    del gpt2["model"]["type"]
    gpt2["model"]["merges"] = [" ".join(merge) for merge in gpt2["model"]["merges"]]

    smollm2 = train(3, size, ["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    smollm2["pre_tokenizer"] = steps(digits(True), byte_level())
    model = smollm2["model"]
    missing = set("ĄĆēĔĖĝÀÁñòõö÷øùúûüýþÿ")
    model["vocab"] = {token: i for i, token in enumerate(token for token in model["vocab"] if not missing & set(token))}
    model["merges"] = [merge for merge in model["merges"] if "".join(merge) in model["vocab"]]

    llama3 = train(4, size) | dict(pre_tokenizer=steps(split(LLAMA3), byte_level(use_regex=False)))
    # The tokens of the dropped merges are reached only by ignoring merges.
    llama3["model"] |= dict(ignore_merges=True, merges=[m for i, m in enumerate(llama3["model"]["merges"]) if i % 5])
    begin = append_tokens(llama3, added("<|begin_of_text|>", True), added("<|end_of_text|>", True))
    llama3["post_processor"] = dict(type="Sequence", processors=[byte_level(True), template([begin])])

    qwen2 = train(5, size) | dict(pre_tokenizer=steps(split(QWEN2), byte_level(use_regex=False)))
    qwen2["normalizer"] = dict(type="NFC")
    qwen2["model"] |= dict(continuing_subword_prefix="", end_of_word_suffix="")
    specials = [added(content, True) for content in ("<|endoftext|>", "<|im_start|>", "<|im_end|>")]
    append_tokens(qwen2, *specials, added("<tool_call>", normalized=False))
    return dict(gpt2=gpt2, smollm2=smollm2, llama3=llama3, qwen2=qwen2)


def make_variants():
    """Yields a name, the members that it replaces, and parts for its texts."""

    def cutting(*items):
        # The space that each piece then gets shows every cut.
        return dict(pre_tokenizer=steps(*items, byte_level(True, False)))

    def normalizing(*forms):
        return dict(normalizer=dict(type="Sequence", normalizers=[dict(type=form) for form in forms]))

    marks = ["e", "é", "\u0301", "\u0323", "ﬁ", "²", "하", "\u11a8", "ｶﾞ", "\u1e9b"]
    for forms in ("NFD", "NFKC", "NFKD", "NFKD NFC", "NFC NFD", ""):
        yield f"the normalizers [{forms}]", normalizing(*forms.split()), marks
    late = ["\u0898", "\u1dfa", "\u1abf", "\u32ff", "\ua7f2", "\U00011938", "\U00011935\U00011930", "\U0001e030"]
    for form in ("NFC", "NFKD"):
        yield f"{form} and characters newer than Unicode 9", normalizing(form), [*late, "a", "\u0301", "\u0323"]

    yield "add_prefix_space", dict(pre_tokenizer=byte_level(True)), ["<|endoftext|>", " ", "a"]
    yield "no use_regex", dict(pre_tokenizer=byte_level(use_regex=False)), []
    yield "runs of digits", cutting(digits(False)), ["1", "23", "½", "a"]
    yield "several splits", cutting(split(r"\p{N}{1,3}"), split(r"\p{L}+"), split("11")), ["1", "11", "a"]
    yield "a split at a fixed string", cutting(split(".(", kind="String")), [".", "(", ".("]
    for behavior in ("Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"):
        for invert in (False, True):
            name = f"the behavior {behavior}{', inverted' * invert}"
            yield name, cutting(split("[-.]", behavior, invert)), ["-", ".", "a"]
        yield f"empty matches under {behavior}", cutting(split("-*", behavior)), ["-", "a"]
    samples = ["a", "B", "1", " ", "\n", "-", "{", "世", "、", " t", "\v", "'S", "я", "."]
    for name, pattern in PATTERNS.items():
        yield f"a pattern with {name}", cutting(split(pattern)), samples

    # Of each category, a character of Unicode 15 or 16, and one that is still unassigned.
    recent = "\u1c89\u1c8a\U0001e030\U00031350\U000323af\U000323b0\u0897\u0cf3\U00011f50\U0001d2c0\u1b4e\U0001fae8"
    for pattern in (r"\p{L}", r"[\p{Lu}\p{Mn}\p{P}]", r"\P{N}", r"\d|\p{S}", r"[^\p{Lo}\p{M}]"):
        yield f"recent characters under {pattern}", cutting(split(pattern)), list(recent)
    yield "recent digits", cutting(digits(True)), [*recent, "\U00011de0", "\U00016ff6"]

    yield "ids before and after", dict(post_processor=template([5, 6], [7])), []
    roberta = dict(type="RobertaProcessing", sep=["a", 2], cls=["b", 1], trim_offsets=True, add_prefix_space=False)
    yield "RobertaProcessing", dict(post_processor=roberta), []
    yield "a sequence of one decoder", dict(decoder=dict(type="Sequence", decoders=[byte_level()])), []

    def model(vocab, merges, **options):
        vocab = {token: i for i, token in enumerate(vocab.split())}
        return dict(added_tokens=[], model=dict(type="BPE", vocab=vocab, merges=merges, **options))

    letters = ["a", "a", "b", "aa", "ab", "x", "xx"]
    yield "missing bytes", model("a b ab", ["a b"]), letters
    yield "unk_token", model("? a b ab a?", ["a b", "a ?"], unk_token="?"), letters
    yield "fuse_unk", model("? a b ab", ["a b"], unk_token="?", fuse_unk=True), letters
    yield "no dropout", model("a b ab", ["a b"], dropout=0.0), letters
    yield "the heading of merges.txt", model("a b ab", ["#version: 0.2", "a b"]), letters
    yield "a merge listed twice", model("a b ab ba", ["a b", "b a", "a b"]), letters
    yield "merges out of order", model("a b aa ab aab aaa", ["aa a", "a ab", "aa b", "a a", "a b"]), letters
    yield "unused ids", dict(added_tokens=[], model=dict(vocab=dict(a=0, b=7, ab=3), merges=["a b"])), letters

    def adding(*tokens, parts=(), **members):
        return dict(added_tokens=tokens, **members), [*(token["content"] for token in tokens), *parts]

    around = [" ", "  ", "\n", "\u3000", "a", "_", "1", "-"]
    yield "overlapping added tokens", *adding(*map(added, ["ab", "abc", "bcd", "cd", "aab"]), parts="abcd")
    yield "raw tokens before normalized ones", *adding(added("abc"), added("bc", normalized=False), parts="abc")
    yield "added tokens in the vocabulary", *adding(added("<a>"), added("the", True), added("<b>", True))
    yield "added tokens outside the alphabet", *adding(added("a b"), added("Ġx"), added("世"), added(""))
    yield "an added token listed twice", *adding(added("<a>", True), added("<a>", lstrip=True), parts=around)
    yield "lstrip", *adding(added("<a>", True, lstrip=True), parts=around)
    yield "rstrip", *adding(added("<a>", True, rstrip=True), parts=around)
    yield "both strips", *adding(added("<a>", lstrip=True, rstrip=True), added("<b>", lstrip=True), parts=around)
    yield "added white space", *adding(added("<a>", rstrip=True), added("  "), added("\n"), parts=around)
    yield "single_word", *adding(added("ab", single_word=True), parts=["ab", "ab", "Ⓐ", "²", "\u0301", *around])
    accented = [added("e\u0301x"), added("o\u0308", normalized=False), added("ﬁn", True, normalized=True)]
    yield "normalized added tokens", *adding(*accented, parts=["éx", "ö", "fin"], **normalizing("NFKC"))


def decode(tokenizer, ids, skip):
    """`tokenizers` reads added tokens through the byte alphabet too, which garbles Latin letters. This does not."""
    decoder, pieces = tokenizer.decoder, []
    for is_added, run in itertools.groupby(ids, lambda id: tokenizer.model.id_to_token(id) is None):
        tokenizer.decoder = decoders.Fuse() if is_added else decoder
        pieces.append(tokenizer.decode(list(run), skip_special_tokens=skip))
    tokenizer.decoder = decoder
    return "".join(pieces)


def record(tokenizer, text):
    ids = tokenizer.encode(text).ids
    decoded, skipped = (decode(tokenizer, ids, skip) for skip in (False, True))
    case = dict(ids=ids)
    # What is missing equals the step before it.
    case |= dict(decoded=decoded) if decoded != text else {}
    return case | (dict(skipped=skipped) if skipped != decoded else {})


def random_ids(tokenizer, count):
    """Mostly the bytes at which UTF-8's rules change. Those from 0x80 to 0xA0 are spelled from U+0122 on."""
    edges = b"A\x80\x8f\x90\x9f\xa0\xbf\x80\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    ids = [tokenizer.token_to_id(chr(byte + 0xA2 if 0x80 <= byte <= 0xA0 else byte)) for byte in edges]
    continuations = ids[1:7]
    yield from ([first, second, ids[1], ids[1]] for first in ids[9:] for second in continuations)
    generator, size = random.Random(6), tokenizer.get_vocab_size()
    for _ in range(count):
        yield [generator.choice([*ids, 0, size, *generator.sample(range(size), 6)]) for _ in range(8)]


def record_long_word(settings):
    ids = reference(settings | dict(pre_tokenizer=byte_level(use_regex=False), added_tokens=[])).encode(LONG_WORD).ids
    return dict(count=len(ids), checksum=functools.reduce(lambda sum, id: (31 * sum + id) % (2**31 - 1), ids, 0))


def write(name, value):
    def dumps(item):
        return json.dumps(item, ensure_ascii=False, separators=(",", ":"))

    if isinstance(value, dict):
        text = "{\n" + ",\n".join(f"{dumps(key)}:{dumps(item)}" for key, item in value.items()) + "\n}\n"
    else:
        text = "[\n" + ",\n".join(map(dumps, value)) + "\n]\n"
    (FOLDER / f"{name}.json").write_text(text, encoding="utf-8")


def write_ids(stem, tokenizer, **details):
    cases = [record(tokenizer, text) for text in TEXTS]
    write(f"{stem}.ids", dict(**details, size=tokenizer.get_vocab_size(), cases=cases))


def main():
    styles = make_styles()
    write("texts", TEXTS)
    for name, settings in styles.items():
        write(name, settings)
        write_ids(name, reference(settings))
    write("long_word", {name: record_long_word(settings) for name, settings in styles.items()})

    variants = []
    for seed, (name, members, parts) in enumerate(make_variants()):
        tokenizer, texts = reference(styles["gpt2"] | members), ["", *random_texts(seed, 10, parts * 2, 12)]
        texts.append("".join(random.Random(seed).choices(parts or ["a"], k=60)))
        variants.append(dict(name=name, members=members, texts=texts, cases=[record(tokenizer, t) for t in texts]))
    write("variants", variants)

    gpt2 = reference(styles["gpt2"])
    write("decoded", [dict(ids=ids, text=gpt2.decode(ids, False)) for ids in random_ids(gpt2, 100)])

    if "--real" in sys.argv:
        for short_name, (name, revision) in REAL.items():
            write_ids(f"real_{short_name}", Tokenizer.from_pretrained(name, revision), name=name, revision=revision)


if __name__ == "__main__":
    main()
