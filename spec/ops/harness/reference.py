"""Judges the trials that trials.lua recorded, against NumPy. Prints what differs, and then exits with 1."""

import json
import math
import sys
import types
import warnings

from arguments import decode

try:
    import numpy as np
    from attention import attention, attention_scale  # noqa: F401
except ImportError:
    print("NumPy is missing")
    sys.exit(77)

# The bits of the exponent and of the fraction.
FLOATS = {
    "float64": (11, 52),
    "float32": (8, 23),
    "float16": (5, 10),
    "bfloat16": (8, 7),
    "float8_e4m3": (4, 3),
    "float8_e5m2": (5, 2),
}


def read_array(entry, blob):
    """Floats come widened to float64."""
    dtype, data = entry["dtype"], blob[entry["offset"] : entry["offset"] + entry["nbytes"]]
    if dtype == "bfloat16":
        values = (np.frombuffer(data, np.uint16).astype(np.uint32) << 16).view(np.float32)
    elif dtype == "float8_e5m2":
        values = (np.frombuffer(data, np.uint8).astype(np.uint16) << 8).view(np.float16)
    elif dtype == "float8_e4m3":
        bits = np.frombuffer(data, np.uint8).astype(np.uint16)
        values = ((bits & 0x80) << 8 | (bits & 0x7F) << 7).view(np.float16) * 256.0
        values = np.where(bits & 0x7F == 0x7F, np.nan, values)
    else:
        values = np.frombuffer(data, dtype)
    return values.astype(np.float64 if dtype in FLOATS else dtype).reshape(entry["shape"])


def spacing(magnitude, dtype):
    """The unit in the last place of a float of that magnitude."""
    exponent_bits, fraction_bits = FLOATS[dtype]
    least = 2 - 2 ** (exponent_bits - 1)
    exponent = np.frexp(np.nan_to_num(np.abs(magnitude)))[1] - 1
    return np.ldexp(1.0, np.where(magnitude == 0, least, np.maximum(exponent, least)) - fraction_bits)


def to_dtype(values, dtype):
    """Rounds to a float, which stays widened, or wraps into an integer."""
    if dtype not in FLOATS:
        return np.asarray(values).astype(dtype)
    values = np.asarray(values).astype(np.float64)
    unit = spacing(values, dtype)
    rounded = np.rint(values / unit) * unit
    if dtype == "float8_e4m3":
        return np.clip(rounded, -448, 448)
    overflows = dtype != "float64" and np.abs(rounded) >= 2.0 ** 2 ** (FLOATS[dtype][0] - 1)
    return np.where(overflows, np.copysign(np.inf, values), rounded)


def promote(*dtypes):
    """PyTorch's promotion. Lua numbers, whose dtype is None, do not count."""
    dtypes = {dtype for dtype in dtypes if dtype}
    floats = dtypes & FLOATS.keys()
    if not floats:
        return np.result_type(*dtypes).name
    if floats >= {"float16", "bfloat16"}:
        floats.add("float32")
    return max(floats, key=lambda dtype: sum(FLOATS[dtype]))


def dtype_by_rule(rule, dtypes):
    """The table's rules, in lower case, and those of the elementwise functions."""
    first = dtypes[0]
    if rule in ("int64", "bool"):
        return rule
    if rule == "same":
        return first
    if rule in ("sum", "mean"):
        if first in FLOATS:
            return "float32" if first.startswith("float8") else first
        return "float64" if rule == "mean" else "uint64" if first.startswith("u") else "int64"
    if rule in ("COMPARISON", "LOGICAL"):
        return "bool"
    common = promote(*dtypes[rule == "CHOICE" :])
    if rule in ("FLOAT", "DIVISION") and common not in FLOATS:
        return "float64" if rule == "DIVISION" and np.dtype(common).itemsize >= 4 else "float32"
    return "int64" if rule == "ARITHMETIC" and common == "bool" and None in dtypes else common


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x, axis):
    shifted = x - np.max(x, axis, keepdims=True, initial=-np.inf)
    # Along an outer axis NumPy adds term by term, which in float64 would be less exact than what it judges.
    return (shifted - np.log(np.sum(np.exp(shifted), axis, np.longdouble, keepdims=True))).astype(float)


def axes(axis):
    return tuple(axis) if isinstance(axis, list) else axis


def variance(x, axis, correction, keepdims):
    """NaN without degrees of freedom, as the array API standard says."""
    count = np.sum(np.ones(x.shape), axis, keepdims=keepdims)
    x = x.astype(np.float64).astype(np.longdouble)
    return np.where(count > correction, np.var(x, axis, ddof=correction, keepdims=keepdims), np.nan).astype(float)


def logsumexp(x, axis, keepdims):
    largest = np.max(x.astype(float), axis, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(largest), largest, 0)
    result = shift + np.log(np.sum(np.exp(x - shift), axis, keepdims=True))
    return result if keepdims else np.squeeze(result, axis)


def vector_norm(x, axis, order, keepdims):
    x, order = np.abs(x.astype(np.longdouble)), float(order)
    if math.isinf(order):
        result = (np.max if order > 0 else np.min)(x, axis, keepdims=keepdims, initial=0 if order > 0 else np.inf)
    else:
        result = np.sum(x**order if order else x != 0, axis, keepdims=keepdims) ** (1 / (order or 1))
    return np.asarray(result, float)


def position(function, x, axis, keepdims):
    """argmax or argmin over several axes, counting through them in row-major order."""
    if not isinstance(axis, tuple):
        return function(x, axis, keepdims=keepdims)
    axis = sorted(a % x.ndim for a in axis)
    x = np.moveaxis(x, axis, range(-len(axis), 0))
    result = function(x.reshape(*x.shape[: -len(axis)], -1), -1)
    return np.expand_dims(result, axis) if keepdims else result


def running(function, x, axis, include_initial):
    result = function(x, axis)
    return np.insert(result, 0, function is np.cumprod, axis or 0) if include_initial else result


def rope(x, positions, theta):
    half = x.shape[-1] // 2
    angles = positions[..., None, None] * float(theta) ** (-np.arange(half) / half)
    a, b = x[..., :half], x[..., half:]
    return np.concatenate([a * np.cos(angles) - b * np.sin(angles), b * np.cos(angles) + a * np.sin(angles)], -1)


def assigned(x, index, values):
    """`x` after `x[index] = values`."""
    x = x.copy()
    x[index] = values
    return x


def changed(function, x, *arguments):
    """`x` after a function that writes into it."""
    x = x.copy()
    function(x, *arguments)
    return x


def along(axis, x, index):
    """The index of `x` that has `index` at that axis."""
    return (slice(None),) * (axis % x.ndim) + (index,)


def subscript(entries):
    """The entries of `at`, as NumPy takes them."""
    return tuple(eval(f"np.s_[{entry}]") if isinstance(entry, str) else entry for entry in entries)


erf = np.vectorize(math.erf, otypes=[float])
erfc = np.vectorize(math.erfc, otypes=[float])


def describe(value):
    if isinstance(value, np.ndarray):
        return str(list(value.shape))
    return f"({', '.join(map(describe, value))})" if isinstance(value, tuple) else repr(value)


def find_difference(case, names, entry, blob, expected, dtype):
    actual, exact = read_array(entry, blob), np.asarray(expected)
    if (entry["dtype"], actual.shape) != (dtype, exact.shape):
        return f"got {entry['dtype']} {actual.shape}, not {dtype} {exact.shape}"
    wanted = to_dtype(exact, dtype)
    right = (actual == wanted) | ((actual != actual) & (wanted != wanted))
    if dtype in FLOATS and case.get("ulps"):
        # Half types compute in float32 and round once, so only float32's errors add to that rounding.
        working = "float64" if dtype == "float64" else "float32"
        scale = np.maximum(np.abs(exact), eval(case.get("scale", "0"), names))
        allowed = case["ulps"] * spacing(scale, working) + spacing(exact, dtype) / 2
        right |= np.isfinite(exact) & (np.abs(actual - exact) <= allowed)
    if right.all():
        return None
    where = tuple(int(i) for i in np.argwhere(~right)[0])
    return f"{np.sum(~right)} of {right.size} differ; at {where} got {actual[where]!r}, not {exact[where]!r}"


def dtype_in(value):
    if isinstance(value, list):
        return promote(*map(dtype_in, value)) if value and dtype_in(value[0]) else None
    return value["array"]["dtype"] if isinstance(value, dict) and "array" in value else None


def judge(case, trial, blob):
    given = decode(trial["arguments"], lambda entry: read_array(entry, blob))
    dtype_of = {name: dtype_in(value) for name, value in trial["arguments"]["fields"].items()}
    names = globals() | given | {"dtype_of": types.SimpleNamespace(**dtype_of)}
    expected = eval(case["numpy"], names)
    expected = tuple(expected) if isinstance(expected, (tuple, list)) else (expected,)
    if case.get("dtype", "same") != "same":
        dtypes = eval(case["dtype"], names)
    else:
        operands = [dtype_of[name] for name in case["operands"]]
        dtypes = tuple(dtype_by_rule(rule, operands) for rule in case.get("rules") or ["same"] * len(expected))
    dtypes = dtypes if isinstance(dtypes, tuple) else (dtypes,) * len(expected)
    call = ", ".join(f"{name}={dtype_of[name] or ''}{describe(value)}" for name, value in sorted(given.items()))
    for how, results in zip(("", " with out"), trial["runs"], strict=False):
        if len(results) != len(expected):
            return f"({call}){how}: got {len(results)} results, not {len(expected)}"
        for entry, values, dtype in zip(results, expected, dtypes, strict=False):
            if difference := find_difference(case, names, entry, blob, values, dtype):
                return f"({call}){how}: {difference}"
    return None


def main():
    warnings.simplefilter("ignore")
    with open(sys.argv[1], "rb") as file:
        cases, blob = json.loads(file.readline()), file.read()
    failed = False
    for case in cases:
        faults = []
        for trial in case["trials"]:
            try:
                fault = trial.get("failure") or judge(case, trial, blob)
            except Exception as error:
                fault = f"the reference raised {error!r}"
            if fault:
                faults.append(f"{case['name']}, seed {trial['seed']}: {fault}")
        if faults:
            failed = True
            print(*faults[:3], f"{case['name']}: {len(faults)} of {len(case['trials'])} trials failed", sep="\n")
    sys.exit(failed)


main()
