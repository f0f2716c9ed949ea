"""Writes quantised weights in many layouts to an .npz file, each with its values and products as NumPy has them."""
import sys

try:
    import numpy as np
except ImportError:
    print("NumPy is not installed")
    sys.exit(77)

random = np.random.default_rng(1)
N, ROWS = 37, 100
arrays = {}


def e4m3(codes):
    exponent, mantissa = (codes >> 3 & 15).astype(int), (codes & 7).astype(float)
    magnitude = np.where(exponent == 0, mantissa * 2.0**-9, (8 + mantissa) * 2.0 ** (exponent - 10))
    return np.where(codes & 128, -magnitude, magnitude)


def e4m3_codes(shape):
    return (random.integers(0, 127, shape) | random.integers(0, 2, shape) << 7).astype(np.uint8)


def codes_of(bits, shape):
    return random.integers(0, 1 << bits, shape).astype(np.uint8)


def scales_of(shape, size, dtype=np.float16):
    return (random.uniform(0.5, 1, shape) * random.choice([-1, 1], shape) * size).astype(dtype)


def spread(values, group, k):
    """One value for each column."""
    return np.repeat(values.astype(float), group or k, axis=-1)[..., :k]


def add(name, weights, **fields):
    """The activations are exact in every dtype."""
    weights = weights.astype(np.float32)
    x = (random.integers(-128, 129, (ROWS, weights.shape[1])) / 128).astype(np.float32)
    fields.update(weights=weights, x=x, product=x.astype(float) @ weights.T.astype(float))
    fields.update(magnitude=abs(x.astype(float)) @ abs(weights.T.astype(float)))
    arrays.update({f"{name}.{key}": value for key, value in fields.items()})


def add_plain(name, k, bits, group, zero=None, offsets=False, dtype=np.float16):
    groups = -(-k // (group or k))
    fields = {"codes": codes_of(bits, (N, k)), "scales": scales_of((N, groups), 2.0**-bits, dtype)}
    if zero is None:
        fields["zeros"] = codes_of(bits, (N, groups))
    levels = fields["codes"] - (spread(fields["zeros"], group, k) if zero is None else float(zero))
    weights = spread(fields["scales"], group, k) * levels
    if offsets:
        fields["offsets"] = scales_of((N, groups), 0.5, dtype)
        weights += spread(fields["offsets"], group, k)
    add(name, weights, **fields)


def nibbles(q, width):
    """GGUF's order: a byte holds two columns that are `width` apart."""
    q = q.reshape(*q.shape[:-1], -1, 1, width)
    return np.concatenate([q & 15, q >> 4], axis=-2).reshape(*q.shape[:-3], -1).astype(float)


def blocks_of(k, size, halves):
    raw = codes_of(8, (N, k // 256, size))
    for at in halves:
        raw[..., at : at + 2] = scales_of((N, k // 256, 1), 2.0**-11).view(np.uint8)
    return raw, [raw[..., at : at + 2].copy().view(np.float16).astype(float) for at in halves]


def add_q4_k(name, k):
    raw, (d, m) = blocks_of(k, 144, [0, 2])
    s = raw[..., 4:16]
    scales = np.concatenate([s[..., 0:4] & 63, s[..., 8:12] & 15 | s[..., 0:4] >> 6 << 4], axis=-1)
    mins = np.concatenate([s[..., 4:8] & 63, s[..., 8:12] >> 4 | s[..., 4:8] >> 6 << 4], axis=-1)
    weights = d * spread(scales, 32, 256) * nibbles(raw[..., 16:], 32) - m * spread(mins, 32, 256)
    add(name, weights.reshape(N, k), raw=raw)


def add_q6_k(name, k):
    raw, (d,) = blocks_of(k, 210, [208])
    i = np.arange(256)
    high = raw[..., 128 + i // 128 * 32 + i % 32] >> 2 * (i // 32 % 4) & 3
    levels = nibbles(raw[..., :128], 64) + 16 * high - 32
    add(name, (d * spread(raw[..., 192:208].view(np.int8), 16, 256) * levels).reshape(N, k), raw=raw)


def add_awq(name, k):
    def packed(values):
        ordered = values.T.reshape(-1, 5, 8)[..., [0, 2, 4, 6, 1, 3, 5, 7]].astype(np.uint32)
        return (ordered << 4 * np.arange(8, dtype=np.uint32)).sum(-1, dtype=np.uint32).view(np.int32)

    codes, zeros, scales = codes_of(4, (40, k)), codes_of(4, (40, k // 128)), scales_of((40, k // 128), 1 / 16)
    weights = spread(scales, 128, k) * (codes - spread(zeros, 128, k))
    add(name, weights, qweight=packed(codes), qzeros=packed(zeros), scales=scales.T.copy())


def add_side_by_side(name, k):
    """Signed codes whose low bits and high bit are each packed in plain order."""
    codes, scales = random.integers(-16, 16, (N, k)), scales_of((N, k // 32), 1 / 32)
    low = ((codes[:, 0::2] & 15) | (codes[:, 1::2] & 15) << 4).astype(np.uint8)
    high = np.packbits((codes >> 4 & 1).astype(np.uint8), axis=-1, bitorder="little")
    add(name, spread(scales, 32, k) * codes, low=low, high=high, scales=scales)


def add_float8(name, k):
    codes, scales = e4m3_codes((150, k)), abs(scales_of((2, -(-k // 128)), 1 / 256, np.float32))
    add(name, spread(np.repeat(scales, 128, axis=0)[:150], 128, k) * e4m3(codes), codes=codes, scales=scales)


def add_rounding():
    """A weight, and what plain rounding makes of it in groups of 32."""
    weight = (random.standard_t(5, (N, 320)) * 0.02).astype(np.float16)
    groups = weight.astype(float).reshape(N, -1, 32)
    extreme = np.take_along_axis(groups, abs(groups).argmax(-1)[..., None], -1)
    for name, scale, low, high in [("int4", extreme / -8, -8, 7), ("int8", abs(extreme) / 127, -127, 127)]:
        scale = scale.astype(np.float16).astype(float)
        arrays[f"rounding.{name}"] = (np.clip(np.rint(groups / scale), low, high) * scale).reshape(N, -1)
    scale = abs(weight).max(-1, keepdims=True).astype(np.float32) / np.float32(448)
    levels, exact = e4m3(np.arange(127)), abs(weight.astype(np.float32) / scale)[..., None]
    nearest = (abs(exact - levels) + np.arange(127) % 2 * 1e-12).argmin(-1)  # a tie goes to the even code
    arrays["rounding.float8"] = (np.copysign(levels[nearest], weight) * scale).astype(np.float32)
    arrays["rounding.weight"] = weight


add_plain("symmetric4", 1280, 4, 32, zero=8)
add_plain("offsets5", 1280, 5, 32, zero=0, offsets=True)
add_plain("symmetric8", 1280, 8, 32, zero=128)
add_plain("ragged3", 203, 3, 64, dtype=np.float32)
add_plain("ragged6", 40, 6, 16, zero=32)
add_plain("rows8", 2200, 8, 0, zero=100, dtype=np.float32)
add_q4_k("q4_k", 1280)
add_q6_k("q6_k", 1280)
add_awq("awq", 1280)
add_side_by_side("signed5", 96)
add_float8("float8", 320)
add_rounding()
np.savez(sys.argv[1], **arrays)
