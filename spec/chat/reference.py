"""Renders chat templates with transformers, and so with Jinja2. A result is the text, or false for an error.

    reference.py IN OUT   IN is JSON with `templates` and `conversations`; OUT gets each template's list of results
    reference.py          records fixtures/recorded.json, from language.txt and the templates in fixtures/
"""
import json
import sys
import warnings
from pathlib import Path

from transformers import PreTrainedTokenizerFast
from transformers.utils.chat_template_utils import render_jinja_template

HERE = Path(__file__).parent
FIXTURES = HERE / "fixtures"
SPECIAL_TOKENS = {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>"}


def options_of(conversation):
    options = dict(conversation.get("options", {}))
    return {**options.pop("variables", {}), **options}


def render(template, conversation):
    try:
        texts, _ = render_jinja_template(
            [conversation["messages"]], chat_template=template, **SPECIAL_TOKENS, **options_of(conversation))
        return texts[0]
    except Exception:
        return False


def record():
    conversations = json.loads((FIXTURES / "conversations.json").read_text())
    sample = json.loads((FIXTURES / "sample.json").read_text())
    lines = [line for line in (FIXTURES / "language.txt").read_text().split("\n") if line and line[0] != "#"]
    tokenizer_file = str(HERE / "../tokenizer/fixtures/smollm2.json")
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=tokenizer_file, **SPECIAL_TOKENS)
    rows = {"language": [[line, render(line.replace("↵", "\n"), sample)] for line in lines]}
    for path in sorted(FIXTURES.glob("*.jinja")):
        template = path.read_text()
        texts = [render(template, conversation) for conversation in conversations]
        rows[path.name] = [[text, text and tokenizer.encode(text, add_special_tokens=False)[-40:]] for text in texts]
    parts = (f'"{name}": [\n' + ",\n".join(json.dumps(row, ensure_ascii=False) for row in each) + "\n]"
             for name, each in rows.items())
    (FIXTURES / "recorded.json").write_text("{" + ",\n".join(parts) + "}\n")


warnings.simplefilter("ignore")
if len(sys.argv) == 1:
    record()
else:
    job = json.loads(Path(sys.argv[1]).read_text())
    results = [[render(template, each) for each in job["conversations"]] for template in job["templates"]]
    # Tycho's reader takes neither a zero byte nor a lone surrogate.
    plain = [[text and text.encode(errors="replace").hex() for text in row] for row in results]
    Path(sys.argv[2]).write_text(json.dumps(plain))
