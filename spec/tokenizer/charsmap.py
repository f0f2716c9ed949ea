"""Builds the table of a Precompiled normalizer: a double-array trie of the keys, then the replacements."""

import itertools
import struct


def build_charsmap(replacements):
    units, bases, strings, trie = {0: 0}, set(), b"", {}
    for key, replacement in replacements.items():
        node = trie
        for byte in key.encode():
            node = node.setdefault(byte, {})
        node[0] = len(strings)
        strings += replacement.encode() + b"\0"

    def place(position, node):
        base = next(b for b in itertools.count(1) if b not in bases and all(b ^ byte not in units for byte in node))
        bases.add(base)
        units[position] |= (position ^ base) << 10 | (0 in node) << 8
        units.update({base ^ byte: byte or child | 1 << 31 for byte, child in node.items()})
        for byte in filter(None, node):
            place(base ^ byte, node[byte])

    place(0, trie)
    count = (max(*units, *bases) | 255) + 1
    return struct.pack(f"<{count + 1}I", 4 * count, *(units.get(i, 1 << 31) for i in range(count))) + strings
