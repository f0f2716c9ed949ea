"""Has transformers load folders that `model:save` wrote, and checks its logits against their expected.safetensors."""

import importlib.util
import sys
from pathlib import Path

if not all(map(importlib.util.find_spec, ["torch", "transformers", "compressed_tensors"])):
    print("it needs torch, transformers and compressed-tensors")
    sys.exit(77)


def limit_for(model, settings):
    """The expected logits are in float32 throughout."""
    if '"input_activations"' in settings:  # are rounded to float8
        return 0.2
    if "float32" not in str(model.dtype) or "re:.*experts" in settings:  # which it dequantises in 16 bits
        return 0.05
    return 1e-4


def problem_of(folder):
    import reference
    from safetensors import safe_open

    with safe_open(f"{folder}/expected.safetensors", "pt") as file:
        expected, metadata = file.get_tensor("logits"), file.metadata()
    model, report = reference.transformers.AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    # compressed-tensors makes a parameter of this buffer of Gemma's, which transformers then computes as usual.
    report["missing_keys"] = {key for key in report["missing_keys"] if not key.endswith(".embed_scale")}
    if any(report.values()):
        return f"{metadata['name']} in {folder}: {report}"
    logits = reference.logits(reference.with_every_cap(model), list(map(int, metadata["ids"].split())))
    error, limit = reference.max_error(logits, expected), limit_for(model, Path(folder, "config.json").read_text())
    return not error <= limit and f"{metadata['name']} in {folder}: the error is {error}"


sys.exit("\n".join(filter(None, map(problem_of, sys.argv[1:]))) or 0)
