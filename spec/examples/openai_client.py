"""Talks to examples/nginx with OpenAI's own client: openai_client.py PORT EXPECTED_REPLY"""

import concurrent.futures
import json
import sys
import time
import urllib.request

try:
    import openai
except ImportError:
    print("Python has no openai")
    sys.exit(77)

ROOT, EXPECTED = f"http://127.0.0.1:{sys.argv[1]}", sys.argv[2]
client = openai.OpenAI(base_url=ROOT + "/v1", api_key="none", max_retries=0, timeout=60)


def ask(content="hello", **options):
    options = {"temperature": 0, "max_tokens": 12} | options
    return client.chat.completions.create(model="tiny", messages=[{"role": "user", "content": content}], **options)


def stats():
    with urllib.request.urlopen(ROOT + "/stats") as response:
        return json.load(response)


def streamed(_):
    chunks = [chunk.choices[0] for chunk in ask(stream=True)]
    assert chunks[-1].finish_reason == "length", chunks[-1]
    return "".join(chunk.delta.content or "" for chunk in chunks)


assert ask().choices[0].message.content == EXPECTED
assert ask([{"type": "text", "text": "hel"}, {"type": "text", "text": "lo"}]).choices[0].message.content == EXPECTED
assert ask(n=1, tools=[], logit_bias={}, logprobs=False, stop=None).choices[0].message.content == EXPECTED
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    assert list(pool.map(streamed, range(8))) == [EXPECTED] * 8

schema = {"properties": {"z": {"type": "boolean"}, "a": {"enum": [1, 2]}}, "required": ["a", "z"]}
reply = ask(max_tokens=40, response_format={"type": "json_schema", "json_schema": {"name": "x", "schema": schema}})
assert list(json.loads(reply.choices[0].message.content)) == ["z", "a"]

for bad in ({"temperature": -1}, {"n": 2}, {"max_tokens": "many"}, {"response_format": {"type": "json_schema"}}):
    try:
        ask(**bad)
        raise AssertionError(f"{bad} was taken")
    except openai.BadRequestError as error:
        assert next(iter(bad)) in error.message, error.message

# A string of that length cannot end early, so only the dropped connection can stop this request.
LONG = 20000
endless = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": "string", "minLength": LONG}}}
before = stats()["generated_tokens"]
with ask(stream=True, max_tokens=LONG + 2, response_format=endless) as stream:
    next(chunk for chunk in stream if chunk.choices[0].delta.content)
    assert stats()["running"] == 1
deadline = time.time() + 30
while stats()["running"]:
    assert time.time() < deadline, "the dropped request goes on"
    time.sleep(0.01)
assert stats()["generated_tokens"] - before < 1000
assert ask().choices[0].message.content == EXPECTED
