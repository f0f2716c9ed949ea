"""Has the makers' own code pack tiny checkpoints, in fixtures/quantized/. Give the names of those to write.

It needs autoawq, auto-gptq, gptqmodel and compressed-tensors, of which only the packing code runs. `ct_actorder` needs
compressed-tensors 0.13, since later versions no longer write `weight_g_idx`.

expected.safetensors has transformers' logits for IDS, on the weights as the maker's code dequantises them in float32.
Its metadata names those weights, and has the SHA-256 of their bytes.
"""

import copy
import hashlib
import importlib.util
import json
import sys
import types
from pathlib import Path

import reference
import torch
import transformers
from safetensors.torch import save_file

FOLDER = Path(__file__).parent / "fixtures" / "quantized"
IDS = [3, 14, 15, 9, 26, 5]
SIZES = dict(vocab_size=32, hidden_size=64, num_hidden_layers=1, num_attention_heads=2, num_key_value_heads=2,
             head_dim=16, max_position_embeddings=64, tie_word_embeddings=False)
MODELS = {
    "llama": lambda: transformers.LlamaConfig(intermediate_size=64, **SIZES),
    "wide": lambda: transformers.LlamaConfig(intermediate_size=160, **SIZES | dict(hidden_size=32)),
    "qwen2": lambda: transformers.Qwen2Config(intermediate_size=64, **SIZES),
    "experts": lambda: transformers.MixtralConfig(intermediate_size=32, num_local_experts=3, **SIZES),
    "gpt2": lambda: transformers.GPT2Config(vocab_size=32, n_embd=64, n_inner=32, n_layer=1, n_head=2, n_positions=8),
}


def bare_import(name):
    """A module without its packages' `__init__`, which would import every model and kernel."""
    top = name.split(".")[0]
    if top not in sys.modules:
        root = Path(importlib.util.find_spec(top).origin).parent
        for package in [top] + [f"{top}.{part}" for part in ("models", "modules", "modules.linear", "nn_modules")]:
            sys.modules[package] = types.ModuleType(package)
            sys.modules[package].__path__ = [str(root.joinpath(*package.split(".")[1:]))]
        sys.modules[top].DEBUG_ON = False  # GPTQModel asks its own package for it
    return importlib.import_module(name)


def as_linear(weight):
    layer = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False)
    layer.weight.data = weight.float()
    return layer


def grid(weight, bits, groups, symmetric):
    """Scales and zeros {outputs, groups}, and the weight on their grid. `groups` has each input's."""
    top, members = 2**bits - 1, [groups == group for group in range(int(groups.max()) + 1)]
    low = torch.stack([weight[:, inputs].amin(1) for inputs in members], 1).float().clamp(max=0)
    high = torch.stack([weight[:, inputs].amax(1) for inputs in members], 1).float().clamp(min=0)
    if symmetric:
        high = torch.maximum(high, -low)
        low = -high
    else:
        low[1::7] = 0  # a zero of 0 is what GPTQ's first format stores with a borrow
    scales = ((high - low) / top).half().float()
    zeros = torch.full_like(scales, (top + 1) / 2) if symmetric else (-low / scales).round()
    codes = (weight / scales[:, groups] + zeros[:, groups]).round().clamp(0, top)
    return scales, zeros, scales[:, groups] * (codes - zeros[:, groups])


def groups_of(name, inputs, size, is_shuffled):
    """Layers with one input get one order, as in calibration, but for `v_proj`, whose product is then its own."""
    groups = torch.arange(inputs) // (size if size > 0 else inputs)
    for shared in ("q_proj", "k_proj", "gate_proj", "up_proj", "w1", "w3"):
        name = name.removesuffix(shared)
    seed = torch.Generator().manual_seed(sum(name.encode()))
    return groups[torch.randperm(inputs, generator=seed)] if is_shuffled else groups


def awq(name, weight, config):
    gemm, size = bare_import("awq.modules.linear.gemm"), config["group_size"]
    scales, zeros, values = grid(weight, 4, groups_of(name, weight.shape[1], size, False), False)
    layer = gemm.WQLinear_GEMM.from_linear(as_linear(values), 4, size, False, scales.T.contiguous(), zeros.T)
    return layer.state_dict(), gemm.dequantize_gemm(layer.qweight, layer.qzeros, layer.scales.float(), 4, size).T


def gptq_inputs(name, weight, config):
    groups = groups_of(name, weight.shape[1], config["group_size"], config["desc_act"])
    scales, zeros, values = grid(weight, config["bits"], groups, config["sym"])
    return as_linear(values), scales, zeros, groups.int()


def auto_gptq(name, weight, config):
    kind = bare_import("auto_gptq.nn_modules.qlinear.qlinear_cuda").QuantLinear
    layer = kind(config["bits"], config["group_size"], weight.shape[1], weight.shape[0], False)
    layer.pack(*gptq_inputs(name, weight, config))
    return layer.state_dict() | {"scales": layer.scales.half()}, layer(torch.eye(weight.shape[1])).T


def gptqmodel(name, weight, config):
    if name.endswith("down_proj") and "dynamic" in config:
        config = config | config["dynamic"][r"+:.*\.down_proj"]
    kind = bare_import("gptqmodel.nn_modules.qlinear.torch").TorchLinear
    layer = kind(config["bits"], config["group_size"], config["sym"], config["desc_act"], *weight.shape[::-1])
    layer.pack_original(*gptq_inputs(name, weight, config))
    exact = copy.deepcopy(layer)
    exact.scales = exact.scales.float()
    if config["checkpoint_format"] == "gptq":
        bare_import("gptqmodel.utils.model").convert_gptq_v2_to_v1_format_module(layer, types.SimpleNamespace(
            bits=config["bits"], pack_dtype=torch.int32))
    tensors = {key: getattr(layer, key) for key in ("qweight", "qzeros", "scales", "g_idx")}
    return tensors, kind.__base__.dequantize_weight(exact).T


def fp8(name, weight, config):
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    owner = types.SimpleNamespace(quantization_config=transformers.FineGrainedFP8Config(**config))
    (rows, columns), block = weight.shape, config["weight_block_size"] or weight.shape
    padded = torch.nn.functional.pad(weight, (0, -columns % block[1], 0, -rows % block[0]))  # it needs whole blocks
    packed = Fp8Quantize(owner).convert({"x.weight": padded})
    codes, scales = packed["x.weight"], packed["x.weight_scale_inv"]
    tensors = {"weight": codes[:rows, :columns], "weight_scale_inv": scales}
    if config["activation_scheme"] == "static":  # as AutoFP8 names them
        tensors = {"weight": codes, "weight_scale": scales.reshape(()), "input_scale": torch.tensor(1 / 32)}
    return tensors, Fp8Dequantize(owner)._dequantize_one(codes, scales)[:rows, :columns]


def compressed(name, weight, config):
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
    from compressed_tensors.quantization.utils import calculate_qparams

    last = name.split(".")[-1]
    model = torch.nn.ModuleDict({last: as_linear(weight)}).to(torch.bfloat16)
    layer = model[last]
    apply_quantization_config(model, QuantizationConfig(**config | dict(quantization_status="frozen")))
    if not hasattr(layer, "quantization_scheme"):
        return None
    args = layer.quantization_scheme.weights
    rows, columns = layer.weight_scale.reshape(len(layer.weight_scale), -1).shape
    groups = groups_of(name, weight.shape[1], weight.shape[1] // columns, hasattr(layer, "weight_g_idx"))
    blocks = layer.weight[:, groups.argsort()].reshape(rows, -1, columns, weight.shape[1] // columns)
    scales, zeros = calculate_qparams(blocks.amin((1, 3)), blocks.amax((1, 3)), args)
    for key, values in dict(weight_scale=scales, weight_zero_point=zeros, weight_g_idx=groups).items():
        if hasattr(layer, key):
            getattr(layer, key).copy_(values.reshape(getattr(layer, key).shape))
    if hasattr(layer, "input_scale"):
        layer.input_scale.fill_(1 / 32)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    tensors = {key: values.clone() for key, values in layer.state_dict().items()}
    layer.weight_scale.data = layer.weight_scale.float()
    compressor.decompress_model(model)
    return tensors, layer.weight.data


def gptq_config(bits, size, sym, desc_act, stored="gptq", **more):
    return dict(quant_method="gptq", bits=bits, group_size=size, sym=sym, desc_act=desc_act,
                checkpoint_format=stored, **more)


def scheme(stored, kind, bits, strategy, inputs=None, targets=("Linear",), **more):
    weights = dict(type=kind, num_bits=bits, strategy=strategy, symmetric=True) | more
    inputs = inputs and dict(type=kind, num_bits=8, symmetric=True, dynamic=inputs != "tensor", strategy=inputs) | (
        dict(group_size=32) if inputs == "group" else {})
    return dict(format=stored, targets=list(targets), weights=weights, input_activations=inputs)


def ct_config(*schemes, ignore=()):
    stored = schemes[0]["format"] if len(schemes) == 1 else "mixed-precision"
    return dict(quant_method="compressed-tensors", quantization_status="compressed", format=stored,
                ignore=["lm_head", *ignore], config_groups={f"group_{i}": each for i, each in enumerate(schemes)})


PACK, FLOAT = "pack-quantized", "float-quantized"
CHECKPOINTS = {
    "awq": ("qwen2", awq, dict(quant_method="awq", bits=4, group_size=32, version="gemm", zero_point=True)),
    "gptq_symmetric": ("gpt2", auto_gptq, gptq_config(4, -1, True, False)),
    "gptq_v1": ("llama", gptqmodel, gptq_config(4, 32, False, True, dynamic={r"+:.*\.down_proj": dict(bits=8)})),
    "gptq_v2": ("wide", gptqmodel, gptq_config(8, 64, False, True, "gptq_v2")),
    "gptq_experts": ("experts", gptqmodel, gptq_config(4, 16, True, True)),
    "fp8_block": ("wide", fp8, dict(quant_method="fp8", activation_scheme="dynamic", weight_block_size=[128, 128])),
    "fp8_tensor": ("wide", fp8, dict(quant_method="fp8", activation_scheme="static", weight_block_size=None)),
    "ct_symmetric": ("llama", compressed, ct_config(
        scheme(PACK, "int", 4, "group", group_size=32), ignore=["re:.*k_proj"])),
    "ct_actorder": ("llama", compressed, ct_config(scheme(PACK, "int", 4, "group", group_size=32, actorder="group"))),
    "ct_zeros": ("llama", compressed, ct_config(
        scheme(PACK, "int", 4, "group", group_size=16, symmetric=False),
        scheme(PACK, "int", 8, "channel", targets=["re:.*[vo]_proj$"], symmetric=False))),
    "ct_int8": ("llama", compressed, ct_config(scheme("int-quantized", "int", 8, "channel", "token"))),
    "ct_float8": ("llama", compressed, ct_config(
        scheme(FLOAT, "float", 8, "channel", "token"),
        scheme(FLOAT, "float", 8, "tensor", "tensor", targets=["re:.*o_proj"]),
        scheme(FLOAT, "float", 8, "block", "group", targets=["re:.*down_proj"], block_structure=[16, 32]))),
}


def write(name, family, pack, config):
    from safetensors.torch import load_file

    torch.manual_seed(int(family == "experts"))
    folder, dtype = FOLDER / name, torch.bfloat16 if pack in (compressed, fp8) else torch.float16
    reference.random_model(MODELS[family](), torch.float32, 1.5, 0.3).to(dtype).save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    stored = load_file(folder / "model.safetensors")
    plain, changed, is_transposed = dict(stored), [], family == "gpt2"
    for key in sorted(stored):
        layer = key.removesuffix(".weight")
        is_linear = stored[key].dim() == 2 and any(mark in layer for mark in ("_proj", ".c_", ".experts."))
        packed = is_linear and pack(layer, stored[key].T if is_transposed else stored[key], config)
        if packed:
            del stored[key]
            stored |= {f"{layer}.{part}": values.contiguous() for part, values in packed[0].items()}
            plain[key] = (packed[1].T if is_transposed else packed[1]).contiguous() + 0.0  # no -0
            changed.append(key)
    save_file(plain, folder / "model.safetensors", {"format": "pt"})
    model = reference.load(folder)
    logits = reference.logits(model, IDS).clone()
    if family == "experts":
        routes = model(torch.tensor([IDS]), output_router_logits=True).router_logits[0].sort().values
        assert (routes[:, 1] - routes[:, 0]).min() > 0.05, "rounding could choose another expert; try another seed"
    digest = hashlib.sha256(b"".join(plain[key].numpy().tobytes() for key in changed)).hexdigest()
    assert all(plain[key].dtype == torch.float32 for key in changed)
    save_file(stored, folder / "model.safetensors", {"format": "pt"})
    save_file({"logits": logits}, folder / "expected.safetensors", {"weights": " ".join(changed), "sha256": digest})
    settings = json.loads((folder / "config.json").read_text()) | {"quantization_config": config}
    (folder / "config.json").write_text(json.dumps(settings, indent=2) + "\n")


for chosen in sys.argv[1:]:
    write(chosen, *CHECKPOINTS[chosen])
