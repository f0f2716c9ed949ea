"""Texts to encode: chosen ones, and seeded random Unicode that is dense in what tokenizers tell apart."""

import random
import unicodedata

CHOSEN = [
    "",
    " ",
    "Hello world",
    " Hello,  world!  ",
    "I'm sure they'LL say it's 'sort of' DON'T, we've you'd they're 'ſ",
    "3 33 333 3333 33333 ٣٣٣٣ ½²Ⅷ 1.5e-10",
    "a\r\nb\n\n  c \n \t\n\td  \r",
    "\x00\x01\x04\x06\x1d\x7f a\x00b",
    "a\u180eb \u180e c\x1c d\x85 e\xa0 f\u2028 g\u3000 h\u200b i\ufeff",
    "café cafe\u0301 \u212b \u2126 \u0958 q\u0307\u0323 \u0344 \ufb01 \ufdfa \u1e9b\u0323",
    "한국어 \u1112\u1161\u11ab 하\u11a7 하\u11a8 \u1112\u1161\u11a7\u11a8 \u0b47\u0b3e \u0b47\u0323\u0b3e",
    "🦙 👩‍👩‍👧 🇨🇭 我想在 нещо ខ្មែរ \U0010ffff\ufffd",
    "a<|endoftext|>b <|im_start|>user\nhi<|im_end|> <|endoftext <|begin_of_text|><tool_call>",
]

WORDS = """the The THE star stars north and then that there other in of to it is a I we camelCase HTTPServer x_y naïve
Über straße ſt ﬆ İ ǅ мир Мир 世界 こんにちは カタ ｶﾞ 한글 سلام हिन्दी ไทย""".split()
POOLS = [
    WORDS,
    [" " + word for word in WORDS],
    [" ", " ", "  ", "   ", "\n", "\n\n", "\r\n", "\t", " \n"],
    "\x0b\x0c\r\x1c\x1f\x85\xa0\u1680\u180e\u2000\u2009\u200b\u200d\u2028\u2029\u202f\u3000\ufeff",
    ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "'Re", "'ſ", "'", "’s"],
    ["1", "2", "12", "123", "2024", "11111", "٣", "½", "²", "Ⅷ", "１"],
    [*".,!?-_/()[]{}<>|\\^$&#…。、", "...", " -"],
    "\u0301\u0301\u0308\u0323\u0327\u0334\u0344\u0345\u05b0\u093c\u0f73\u3099\u1100\u1161\u11a7\u11a8\u212b\ufe0f",
    [chr(code) for code in range(0x100)],
]
RANGES = [(0x100, 0x24FF), (0x2500, 0xD7FF), (0xE000, 0xFFFF), (0x10000, 0x2FFFF)]
CATEGORY_NEVER_MATTERS = [(0x1F300, 0x1F64F), (0x40000, 0xDFFFF), (0xF0000, 0x10FFFF)]


def random_character(generator):
    """One on which every version of Unicode agrees, so that results do not depend on a library's age."""
    if generator.random() < 0.2:
        return chr(generator.randint(*generator.choice(CATEGORY_NEVER_MATTERS)))
    while True:
        character = chr(generator.randint(*generator.choice(RANGES)))
        category = unicodedata.ucd_3_2_0.category(character)
        if category != "Cn" and category == unicodedata.category(character):
            return character


def random_texts(seed, count, extra=(), longest=16):
    """`extra` holds more parts, which come often."""
    generator = random.Random(seed)

    def part():
        if extra and generator.random() < 0.5:
            return generator.choice(extra)
        return random_character(generator) if generator.random() < 0.15 else generator.choice(generator.choice(POOLS))

    return ["".join(part() for _ in range(generator.randint(1, longest))) for _ in range(count)]
