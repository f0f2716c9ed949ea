"""Compares Tycho's ids and speed with those of Hugging Face's `tokenizers`, on more text than the specs hold.

usage: compare.py TOKENIZER.json...

Times are the processor's seconds on one thread. The last column counts the texts whose ids differ.
"""

import random
import string
import subprocess
import sys
import time
from pathlib import Path

from texts import CHOSEN, random_texts
from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parents[2]


def make_sets():
    generator = random.Random(0)
    characters = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    yield "random texts", CHOSEN + random_texts(0, 50000)
    yield "random texts with any code point", random_texts(1, 50000, characters)
    contexts = [f"a{character}1 {character}.e\u0345{character}\u0301" for character in characters]
    yield "every code point", ["".join(contexts[i : i + 64]) for i in range(0, len(contexts), 64)]
    manual = "".join(page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("docs/*/*.md")))
    yield "the manual, 10 times", [manual] * 10
    words = {"letters": string.ascii_lowercase, "spaces": " ", "digits": string.digits, "marks": "\u0301\u0323"}
    for name, alphabet in words.items():
        for size in (10**5, 10**6, 4 * 10**6):  # with Llama 3's pattern, `tokenizers` panics at 10 MB of spaces
            yield f"one word of {name}", ["".join(generator.choices(alphabet, k=size // len(alphabet[0].encode())))]


def run_tycho(path, texts):
    """Returns the seconds of loading, those of encoding, and each text's ids."""
    request = b"".join(b"%d\n%s" % (len(text), text) for text in map(str.encode, texts))
    command = [ROOT / "scripts/run", Path(__file__).with_suffix(".lua"), path]
    loading, *lines = subprocess.run(command, input=request, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    rows = [line.split() for line in lines]
    return float(loading), sum(float(row[0]) for row in rows), [list(map(int, row[1:])) for row in rows]


def timed(function, argument):
    start = time.process_time()
    result = function(argument)
    return time.process_time() - start, result


def compare(path, sets):
    loading, reference = timed(Tokenizer.from_file, path)
    print(f"{path}\n{'':34}{'MB':>7}{'Tycho':>9}{'tokenizers':>12}")
    print(f"{'load':41}{run_tycho(path, [])[0]:9.3f}{loading:12.3f}")
    for name, texts in sets:
        _, seconds, actual = run_tycho(path, texts)
        their_seconds, expected = timed(lambda texts: [reference.encode(text).ids for text in texts], texts)
        differing = sum(ours != theirs for ours, theirs in zip(actual, expected, strict=True))
        size = sum(len(text.encode()) for text in texts) / 1e6
        print(f"{name:34}{size:7.1f}{seconds:9.3f}{their_seconds:12.3f}  {differing} of {len(texts)}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    all_sets = list(make_sets())
    for tokenizer_path in sys.argv[1:]:
        compare(tokenizer_path, all_sets)
