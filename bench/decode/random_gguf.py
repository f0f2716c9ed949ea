"""Writes a Llama model of random bfloat16 weights as GGUF, for timing: random_gguf.py CONFIG.json OUT.gguf"""
import json
import sys

import gguf
import numpy as np

SPREAD = 0.02  # as in random_model.lua
BFLOAT16 = gguf.GGMLQuantizationType.BF16


def describe(writer, config, head_size):
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_BF16)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def tensor_shapes(config, head_size):
    hidden, inner = config["hidden_size"], config["intermediate_size"]
    keys = config["num_key_value_heads"] * head_size
    shapes = {"token_embd": (config["vocab_size"], hidden), "output_norm": (hidden,)}
    if not config["tie_word_embeddings"]:
        shapes["output"] = shapes["token_embd"]
    layer = {
        "attn_norm": (hidden,),
        "attn_q": (hidden, hidden),
        "attn_k": (keys, hidden),
        "attn_v": (keys, hidden),
        "attn_output": (hidden, hidden),
        "ffn_norm": (hidden,),
        "ffn_gate": (inner, hidden),
        "ffn_up": (inner, hidden),
        "ffn_down": (hidden, inner),
    }
    for number in range(config["num_hidden_layers"]):
        shapes.update({f"blk.{number}.{name}": shape for name, shape in layer.items()})
    return shapes


def main(config_path, path):
    with open(config_path, encoding="utf-8") as file:
        config = json.load(file)
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer, random = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    describe(writer, config, head_size)
    for name, shape in tensor_shapes(config, head_size).items():
        if len(shape) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(shape, np.float32))
        else:
            weight = gguf.quantize(SPREAD * random.standard_normal(shape, np.float32), BFLOAT16)
            writer.add_tensor(f"{name}.weight", weight, raw_dtype=BFLOAT16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
