"""Times Tycho's tokenizer, called from Lua, against Hugging Face's `tokenizers`, called from Python.

usage: tokenizer.py TOKENIZER.json...

Each figure is the least processor time of three runs on one thread. Every run loads the tokenizer afresh, so neither
side has the words in its cache. The text is Tycho's manual and Lua source, with a share of random Unicode.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["TOKENIZERS_PARALLELISM"] = "false"
ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "spec/tokenizer"))
RUNS = 3


def make_text():
    from texts import random_texts

    pages = [*sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("lua/**/*.lua"))]
    return "".join(page.read_text(encoding="utf-8") for page in pages) + "\n".join(random_texts(0, 1000))


def time_reference(path, text):
    """The calls that end in `_fast` leave out the offsets."""
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream

    def load():
        tokenizer = Tokenizer.from_file(path)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    def stream(tokenizer):
        decoder = DecodeStream(skip_special_tokens=False)
        return [decoder.step(tokenizer, id) for id in streamed]

    lines, first = [line for line in text.split("\n") if line], load()
    ids, ids_by_line = first.encode(text).ids, [encoding.ids for encoding in first.encode_batch_fast(lines)]
    streamed = ids[:20000]
    works = {
        "load": lambda _: load(),
        "encode it all": lambda tokenizer: tokenizer.encode_batch_fast([text])[0].ids,
        "the same with offsets": lambda tokenizer: tokenizer.encode(text).offsets,
        "encode each line": lambda tokenizer: [tokenizer.encode_batch_fast([line])[0].ids for line in lines],
        "encode the lines as a batch": lambda tokenizer: [each.ids for each in tokenizer.encode_batch_fast(lines)],
        "decode it all": lambda tokenizer: tokenizer.decode(ids, False),
        "decode each line": lambda tokenizer: [tokenizer.decode(each, False) for each in ids_by_line],
        "stream 20,000 ids": stream,
    }

    def once(name):
        tokenizer = load() if name.startswith(("encode", "the same")) else first
        start = time.process_time()
        _kept = works[name](tokenizer)
        return time.process_time() - start

    return {name: min(once(name) for _ in range(RUNS)) for name in works}


def time_tycho(path, text):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="") as file:
        print(text, end="", file=file, flush=True)
        command = [ROOT / "scripts/run", Path(__file__).with_suffix(".lua"), path, file.name, str(RUNS)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main():
    text = make_text()
    print(f"{len(text.encode()) / 1e6:.2f} MB in {text.count(chr(10))} lines; milliseconds")
    for path in sys.argv[1:]:
        print(f"\n{path}\n{'':30}{'Tycho':>9}{'tokenizers':>12}{'ratio':>8}")
        ours = time_tycho(path, text)
        for name, theirs in time_reference(path, text).items():
            print(f"{name:30}{1000 * ours[name]:9.1f}{1000 * theirs:12.1f}{theirs / ours[name]:8.1f}", flush=True)


if __name__ == "__main__":
    sys.exit(main() if len(sys.argv) > 1 else __doc__)
