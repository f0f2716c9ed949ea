"""Attention by its definition, one sequence at a time."""

import numpy as np


def attend(q, k, v, causal, scale, window, softcap, mask, sinks):
    """`q` is (queries, heads, size), `k` and `v` are (keys, kv_heads, size), and `mask` is (heads, queries, keys)."""
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = np.einsum("qhd,khd->hqk", q, k) * (q.shape[2] ** -0.5 if scale is None else scale)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    age = np.arange(len(k) - len(q), len(k))[:, None] - np.arange(len(k))
    seen = (mask != -np.inf) & ((age >= 0) | (not causal and not window)) & (age < (window or np.inf))
    logits = np.where(seen, scores + mask, -np.inf)
    logits = np.concatenate([logits, np.broadcast_to(sinks[:, None, None], (*logits.shape[:2], 1))], -1)
    largest = logits.max(-1, keepdims=True)
    weights = np.exp(logits - np.where(largest == -np.inf, 0, largest))
    total = weights.sum(-1, keepdims=True)
    weights = weights[..., :-1] / np.where(total == 0, 1, total)
    if np.isfinite(v).all():
        result = weights @ v.transpose(1, 0, 2)
    else:
        result = np.where(seen[..., None], weights[..., None] * v.transpose(1, 0, 2)[:, None], 0).sum(2)
    return np.where(np.isnan(total), np.nan, result).transpose(1, 0, 2)


def attention(q, k, v, causal, length, scale, window, softcap, mask, sinks, pages, offsets):
    packed_keys = offsets is not None and k.ndim == 3
    if offsets is None:
        sequences = q.shape[:-3]
    else:
        sequences = (len(offsets if packed_keys else k if pages is None else np.atleast_2d(pages)),)
        ends = [*map(int, offsets), len(q)]
    if pages is not None:
        pages = np.broadcast_to(pages, (*sequences, pages.shape[-1]))
        k, v = (x[np.clip(pages.astype(int), 0, len(x) - 1)] for x in (k, v))
        k, v = (x.reshape(*sequences, pages.shape[-1] * x.shape[-3], *x.shape[-2:]) for x in (k, v))
    mask = np.zeros(()) if mask is None else np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
    mask = np.broadcast_to(mask, (*q.shape[:-3], q.shape[-2], q.shape[-3], k.shape[-3]))
    sinks = np.broadcast_to(-np.inf if sinks is None else sinks, q.shape[-2:-1])
    out = np.zeros(q.shape)
    for index in np.ndindex(sequences):
        rows = index if offsets is None else slice(ends[index[0]], ends[index[0] + 1])
        keys = rows if packed_keys else index
        own_mask = mask[index] if offsets is None else mask[:, rows, rows] if packed_keys else mask[:, rows]
        count = None if length is None else int(np.broadcast_to(length, sequences)[index])
        own_k, own_v, own_mask = k[keys][:count], v[keys][:count], own_mask[..., :count]
        out[rows] = attend(q[rows], own_k, own_v, causal, scale, window, softcap, own_mask, sinks)
    return out


def attention_scale(v, dtype):
    """What the error refers to. As in FlashAttention, the weights may be rounded to a half type."""
    return np.max(np.abs(v), initial=0, where=np.isfinite(v)) * {"float32": 1, "float16": 2**6, "bfloat16": 2**9}[dtype]
