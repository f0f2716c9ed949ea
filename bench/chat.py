"""Times apply_chat_template, from messages to ids, beside transformers: python3 bench/chat.py MODEL_FOLDER"""
import subprocess
import sys
import time
import timeit
from functools import partial
from pathlib import Path

from transformers import AutoTokenizer

ROOT = Path(__file__).resolve().parent.parent
COUNTS = [2, 100, 1000, 10000]

folder = sys.argv[1]
command = [ROOT / "scripts/run", ROOT / "bench/chat.lua", folder, *map(str, COUNTS)]
own_times = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True).stdout.split()
tokenizer = AutoTokenizer.from_pretrained(folder, model_max_length=10**9)

print("messages  Tycho, ms  transformers, ms")
for count, own in zip(COUNTS, own_times, strict=True):
    messages = [{"role": "user" if turn % 2 else "assistant", "content": "word " * 40 + str(turn)}
                for turn in range(1, count + 1)]
    times = timeit.repeat(partial(tokenizer.apply_chat_template, messages), timer=time.process_time,
                          repeat=3 + 1000 // count, number=1)
    print(f"{count:8}  {float(own):9.2f}  {min(times) * 1e3:16.2f}")
