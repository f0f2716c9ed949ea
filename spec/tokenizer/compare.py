"""Compares Tycho's ids, offsets and text with those of Hugging Face's `tokenizers`, on more than the specs hold.

usage: compare.py [--texts COUNT] [--every-character] [--pipelines COUNT] [TOKENIZER.json...]

It tries each file on seeded random Unicode, and that many random sequences of steps on a few texts each.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from make_pipelines import PARTS, random_pipeline, read_styles, record_all
from texts import CHOSEN, random_texts
from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parents[2]
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]


def make_texts(count, every_character):
    texts = CHOSEN + random_texts(0, count // 2, PARTS) + random_texts(1, count // 4)
    texts += random_texts(2, count // 4, CHARACTERS[:0x20000])
    texts += [page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("docs/models/*.md"))]
    if every_character:
        planes = CHARACTERS[:0x33000] + CHARACTERS[0x33000::61]
        contexts = [f"ª{character}1 {character}.e\u0345{character}\u0301" for character in planes]
        texts += ["".join(contexts[i : i + 16]) for i in range(0, len(contexts), 16)]
    return texts


def write_job(checker, label, path, texts):
    """`tokenizers` panics on a few odd pipelines, and those are left out."""
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    try:
        cases = list(record_all(tokenizer, texts, random.Random(0)))
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        print(f"{label}: `tokenizers` panics")
        return
    for line in (dict(label=label, path=str(path)), *cases):
        print(json.dumps(line, ensure_ascii=False), file=checker.stdin)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--texts", type=int, default=20000)
    parser.add_argument("--every-character", action="store_true")
    parser.add_argument("--pipelines", type=int, default=0)
    options = parser.parse_args()
    command = [ROOT / "scripts/run", "spec/tokenizer/compare.lua"]
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen(command, stdin=subprocess.PIPE, encoding="utf-8", cwd=ROOT) as checker:
            texts, styles = make_texts(options.texts, options.every_character), read_styles()
            for path in options.paths:
                write_job(checker, path, Path(path).absolute(), texts)
            for seed in range(options.pipelines):
                style, members = random_pipeline(random.Random(seed), styles)
                path = Path(folder, f"{seed}.json")
                path.write_text(json.dumps(styles[style] | members))
                write_job(checker, f"pipeline {seed}", path, random_texts(seed, 20, PARTS))
    sys.exit(checker.returncode)


if __name__ == "__main__":
    main()
