"""Writes the fixtures for tokenizers that are not byte-level BPE, and what Hugging Face's `tokenizers` makes of them.

| file | holds |
|---|---|
| STYLE.json | a tokenizer with the steps of that model, and a small vocabulary of its own |
| pipelines.json | a style, changes to it, and cases with ids, offsets, type ids and decoded text |

The changes try each type of step alone, and then in random sequences, of which compare.py tries many more.
"""

import base64
import functools
import itertools
import json
import random

from charsmap import build_charsmap
from make_fixtures import FOLDER, added, byte_level, reference, split, write
from texts import random_texts
from tokenizers import Tokenizer, models, trainers

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
PARTS = ["<s>", "</s>", "<unk>", "[MASK]", " ", " ", "▁", "a", "the", " .", "n't"]
PARTS += ["İ", "ﬁ", "\x01", "ª", "\u0301", "世"]
REPLACEMENTS = {"\x01": "", "\t": " ", "\r": " ", "\n": " ", "\xa0": " ", "ª": "a", "ﬁ": "fi", "½": "1⁄2", "▁": " "}
REPLACEMENTS |= {"e\u0301": "é", "１": "1", "ｶ": "カ", "\u200b": "", "…": "...", "Ⅷ": "VIII", "o\u0308": ""}


def step(type, **settings):
    return dict(type=type, **settings)


def sequence(key, *items):
    return step("Sequence", **{key: items})


def replace(pattern, content, kind="String"):
    return step("Replace", pattern={kind: pattern}, content=content)


def metaspace(scheme="always", split=True, mark="▁"):
    return step("Metaspace", replacement=mark, prepend_scheme=scheme, split=split)


def bert_normalizer(clean=True, chinese=True, accents=None, lower=True):
    options = dict(clean_text=clean, handle_chinese_chars=chinese, strip_accents=accents, lowercase=lower)
    return step("BertNormalizer", **options)


def template(single, pair, **ids):
    def items(text):
        parts = (word.partition(":") for word in text.split())
        return [{"SpecialToken" if id in ids else "Sequence": dict(id=id, type_id=int(n or 0))} for id, _, n in parts]

    tokens = {name: dict(id=name, ids=values, tokens=["?"] * len(values)) for name, values in ids.items()}
    return step("TemplateProcessing", single=items(single), pair=items(pair), special_tokens=tokens)


PRECOMPILED = step("Precompiled", precompiled_charsmap=base64.b64encode(build_charsmap(REPLACEMENTS)).decode())
BYTE_FALLBACK = [replace("▁", " "), step("ByteFallback"), step("Fuse")]
STRIP_SPACE = step("Strip", content=" ", start=1, stop=0)
BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
STEPS = dict(
    normalizer=[
        *map(step, ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "Nmt", "StripAccents", "ByteLevel"]),
        step("Strip", strip_left=True, strip_right=True),
        step("Strip", strip_left=True, strip_right=False),
        step("Strip", strip_left=False, strip_right=True),
        bert_normalizer(),
        bert_normalizer(lower=False),
        bert_normalizer(False, False, False),
        bert_normalizer(accents=True, lower=False),
        PRECOMPILED,
        step("Prepend", prepend="▁x"),
        replace("the", "é"),
        replace(" ", ""),
        replace(r"\s{2,}", " ", "Regex"),
        replace(r"(?<=\w)\b", "|", "Regex"),
    ],
    pre_tokenizer=[
        *map(step, ["BertPreTokenizer", "Whitespace", "WhitespaceSplit", "UnicodeScripts"]),
        *(step("Punctuation", behavior=behavior) for behavior in BEHAVIORS),
        *(metaspace(scheme, cuts) for scheme in ("always", "first", "never") for cuts in (True, False)),
        step("Metaspace", replacement="_", add_prefix_space=True),
        step("CharDelimiterSplit", delimiter="a"),
        step("Digits", individual_digits=False),
        step("FixedLength", length=3),
        byte_level(True),
        split(r"\w+|\W\B", "Removed", True),
        split(r"[\w.]{2}\b"),
        split(" ", "MergedWithPrevious", kind="String"),
    ],
    post_processor=[
        step("BertProcessing", cls=["a", 1], sep=["b", 2]),
        step("RobertaProcessing", cls=["a", 1], sep=["b", 2], trim_offsets=True, add_prefix_space=True),
        step("RobertaProcessing", cls=["a", 1], sep=["b", 2], trim_offsets=False, add_prefix_space=False),
        byte_level(True),
        byte_level(False),
        template("x:3 A:2", "B:1 x:7 A y", x=[1, 2], y=[0]),
        sequence("processors", byte_level(False), template("x A", "x A x B:1", x=[1])),
    ],
    decoder=[
        *map(step, ["ByteFallback", "Fuse"]),
        byte_level(),
        metaspace(),
        metaspace("never"),
        STRIP_SPACE,
        step("Strip", content="▁", start=2, stop=0),
        replace("▁", " "),
        replace("he▁t", "-"),
        replace("[a▁]+", "_", "Regex"),
        step("WordPiece", prefix="##", cleanup=True),
        step("WordPiece", prefix="t", cleanup=False),
        step("BPEDecoder", suffix="</w>"),
        step("BPEDecoder", suffix="e"),
        step("CTC", pad_token="<s>", word_delimiter_token="▁", cleanup=True),
        step("CTC", pad_token="a", word_delimiter_token="▁", cleanup=False),
    ],
)
LIST_KEYS = dict(normalizer="normalizers", pre_tokenizer="pretokenizers", decoder="decoders")


def train(model, trainer, **members):
    tokenizer = reference(json.loads(Tokenizer(model).to_str()) | members)
    tokenizer.train_from_iterator(random_texts(7, 3000, PARTS[4:]), trainer)
    return json.loads(tokenizer.to_str())


def make_styles():
    """The trainers break ties at random, so each run gives other vocabularies."""
    specials = ["<unk>", "<s>", "</s>"]
    options = dict(show_progress=False, special_tokens=specials)
    few = options | dict(vocab_size=250, limit_alphabet=70)
    llama2 = train(
        models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        trainers.BpeTrainer(**few | dict(vocab_size=500, special_tokens=specials + BYTES)),
        normalizer=sequence("normalizers", step("Prepend", prepend="▁"), replace(" ", "▁")),
        post_processor=template("s A", "s A s:1 B:1", s=[1]),
        decoder=sequence("decoders", *BYTE_FALLBACK, STRIP_SPACE),
    )
    del llama2["added_tokens"][len(specials) :]
    clip = train(
        models.BPE(unk_token="<unk>"),
        trainers.BpeTrainer(**few, end_of_word_suffix="</w>", continuing_subword_prefix="##"),
        normalizer=step("Lowercase"),
        pre_tokenizer=step("Whitespace"),
        decoder=sequence("decoders", replace("##", ""), step("BPEDecoder", suffix="</w>")),
    )
    bert = train(
        models.WordPiece(unk_token="[UNK]", max_input_chars_per_word=12),
        trainers.WordPieceTrainer(**few | dict(special_tokens=["[UNK]", "[CLS]", "[SEP]", "[MASK]", "[PAD]"])),
        normalizer=bert_normalizer(),
        pre_tokenizer=step("BertPreTokenizer"),
        post_processor=template("c A s", "c A s B:1 s:1", c=[1], s=[2]),
        decoder=step("WordPiece", prefix="##", cleanup=True),
    )
    t5 = train(
        models.Unigram(),
        trainers.UnigramTrainer(**options, vocab_size=4000, unk_token="<unk>"),
        normalizer=sequence("normalizers", PRECOMPILED, replace(" {2,}", " ", "Regex")),
        pre_tokenizer=metaspace(),
        post_processor=template("A s", "A s B s", s=[2]),
        decoder=metaspace(),
    )
    del t5["model"]["vocab"][250:]
    words = train(
        models.WordLevel(unk_token="<unk>"),
        trainers.WordLevelTrainer(**options, vocab_size=100),
        pre_tokenizer=step("Whitespace"),
    )
    return dict(llama2=llama2, affixes=clip, bert=bert, t5=t5, words=words)


def read_styles(names=("llama2", "affixes", "bert", "t5", "words", "gpt2")):
    return {name: json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8")) for name in names}


def chosen_pipelines(styles):
    """Yields a name, a style, the members that it replaces, and how many cases it gets."""
    for name in styles:
        yield f"the steps of {name}", name, {}, 25
    yield "the steps of mistral", "llama2", dict(normalizer=None, pre_tokenizer=metaspace("first", False)), 15
    gemma = dict(normalizer=replace(" ", "▁"), pre_tokenizer=STEPS["pre_tokenizer"][-1])
    yield "the steps of gemma", "llama2", gemma | dict(decoder=sequence("decoders", *BYTE_FALLBACK)), 15
    flagged = [added("<s>", True, normalized=True), added("</s>", True, rstrip=True), added("[MASK]", lstrip=True)]
    yield "added tokens with flags", "llama2", dict(added_tokens=flagged), 10
    yield "normalized added tokens", "bert", dict(added_tokens=[*flagged, added("The", single_word=True)]), 10
    stripped = dict(normalizer=step("Strip", strip_left=True, strip_right=True), pre_tokenizer=metaspace("first"))
    yield "a first space that is stripped", "llama2", stripped, 10
    roberta = dict(post_processor=STEPS["post_processor"][1], added_tokens=flagged)
    yield "the steps of roberta", "gpt2", roberta, 15
    ends = sequence("decoders", *BYTE_FALLBACK, step("Strip", content=" ", start=0, stop=1))
    yield "a Strip at the end", "llama2", dict(decoder=ends), 8

    def model(type, vocab, **options):
        return dict(added_tokens=[], post_processor=None, model=step(type, vocab=vocab, **options))

    few = ["<unk>", "▁", "a", "▁a", "<0xE4>", "<0xB8>", "<0x96>", "<0x74>", "a▁"]
    ids = {token: id for id, token in enumerate(few)}
    for options in (dict(unk_token="<unk>"), dict(unk_token="<unk>", fuse_unk=True), {}):
        bpe = model("BPE", ids, merges=["a ▁", "▁ a"], byte_fallback=True, **options)
        yield f"some byte tokens and [{' '.join(options)}]", "llama2", bpe, 6
    scored = [[token, -1 / (3 + id)] for id, token in enumerate([*few, "aa", "a"])]
    yield "Unigram with byte fallback", "t5", model("Unigram", scored, unk_id=0, byte_fallback=True), 10
    for member, choices in STEPS.items():
        for number, choice in enumerate(choices):
            members = {member: choice} | (dict(normalizer=None) if member == "pre_tokenizer" else {})
            style = "gpt2" if member == "post_processor" else "llama2"
            yield f"the {member} {choice['type']} ({number})", style, members, 4


def random_pipeline(generator, styles):
    members = dict(post_processor=generator.choice([None, *STEPS["post_processor"]]))
    for member, key in LIST_KEYS.items():
        members[member] = sequence(key, *generator.choices(STEPS[member], k=generator.randint(0, 3)))
    flags = ("special", "normalized", "lstrip", "rstrip", "single_word")
    contents = generator.sample(["<s>", "</s>", "[MASK]", "n't", "the"], 2)
    members["added_tokens"] = [added(text, **{flag: generator.random() < 0.3 for flag in flags}) for text in contents]
    return generator.choice(list(styles)), members


def locate(encoding, texts):
    """The first and last byte of each token, from 1, as one flat list. `tokenizers` counts characters."""
    starts = [[0, *itertools.accumulate(len(character.encode()) for character in text)] for text in texts]
    offsets = []
    for (start, stop), number in zip(encoding.offsets, encoding.sequence_ids, strict=True):
        offsets += [starts[number or 0][start] + 1, starts[number or 0][stop]]
    return offsets


def record(tokenizer, text, pair=None, splits=False):
    tokenizer.encode_special_tokens = splits
    encoding = tokenizer.encode(text, pair)
    case = dict(text=text, ids=encoding.ids, offsets=locate(encoding, [text, pair or ""]))
    case |= dict(split_special_tokens=True) if splits else {}
    case |= dict(pair=pair) if pair is not None else {}
    case |= dict(type_ids=encoding.type_ids) if any(encoding.type_ids) else {}
    return case | decodings(tokenizer, encoding.ids)


@functools.lru_cache(maxsize=1)
def special_ids(tokenizer):
    return {id for id, token in tokenizer.get_added_tokens_decoder().items() if token.special}


def decodings(tokenizer, ids):
    """A BPEDecoder fails on a list without tokens."""
    if set(ids) <= special_ids(tokenizer):
        return {}
    decoded, skipped = (tokenizer.decode(ids, skip_special_tokens=skip) for skip in (False, True))
    return dict(decoded=decoded) | (dict(skipped=skipped) if skipped != decoded else {})


def record_all(tokenizer, texts, generator):
    """Every third text is also half of a pair, and there is a list of random ids for every fourth."""
    for i, text in enumerate(texts):
        yield record(tokenizer, text, texts[i - 1] if i % 3 == 2 else None, i % 5 == 3)
    for _ in texts[::4]:
        ids = generator.choices(range(tokenizer.get_vocab_size()), k=5)
        ids.insert(2, ids[1])
        yield dict(ids=ids) | decodings(tokenizer, ids)


def main():
    for name, settings in make_styles().items():
        write(name, settings)
    styles, generator = read_styles(), random.Random(0)
    pipelines = list(chosen_pipelines(styles))
    pipelines += [(f"random steps ({number})", *random_pipeline(generator, styles), 3) for number in range(30)]
    recorded = []
    for seed, (name, style, members, count) in enumerate(pipelines):
        cases = record_all(reference(styles[style] | members), random_texts(seed, count, PARTS, 9), generator)
        changes = json.dumps(members, ensure_ascii=False)  # as text, to keep the nulls
        recorded.append(dict(name=name, style=style, members=changes, cases=list(cases)))
    write("pipelines", recorded)


if __name__ == "__main__":
    main()
