"""Trains a small SentencePiece model as Llama's was trained, and records it as GGUF, with its ids for texts.json."""

import io
import json
from pathlib import Path

import gguf
import sentencepiece

FOLDER = Path(__file__).parent / "fixtures"
TEXTS = json.loads((FOLDER / "texts.json").read_text(encoding="utf-8"))
MANUAL = (Path(__file__).parents[2] / "docs" / "guide" / "rules.md").read_text(encoding="utf-8")

model = io.BytesIO()
sentencepiece.SentencePieceTrainer.train(
    sentence_iterator=iter(MANUAL.splitlines() + 3 * [text for text in TEXTS if text]),
    model_writer=model,
    model_type="bpe",
    vocab_size=700,
    byte_fallback=True,
    character_coverage=0.99,
    normalization_rule_name="identity",
    remove_extra_whitespaces=False,
    allow_whitespace_only_pieces=True,
    split_digits=True,
    minloglevel=2,
)
pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
ids = range(pieces.vocab_size())

writer = gguf.GGUFWriter(FOLDER / "sentencepiece.gguf", "llama")
writer.add_tokenizer_model("llama")
writer.add_token_list([pieces.id_to_piece(i) for i in ids])
writer.add_token_scores([pieces.get_score(i) for i in ids])
types = [2 if pieces.is_unknown(i) else 3 if pieces.is_control(i) else 6 if pieces.is_byte(i) else 1 for i in ids]
writer.add_token_types(types)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.close()
encoded = [pieces.encode(text) for text in TEXTS]
(FOLDER / "sentencepiece.ids.json").write_text(json.dumps(encoded, separators=",:") + "\n")
