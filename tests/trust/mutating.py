"""Seeded damage to good inputs."""

import copy

TEXTS = [
    *(
        "",
        " ",
        "\0",
        "\r\nx-forged: 1",
        "\n",
        "\t",
        "\x1b[2J",
        "\x7f",
        "\ud800",
        "\udfff\ud800",
        "\u202e",
        "\ufeff",
    ),
    *(
        "é",
        "İ",
        "ß",
        "٣",
        "²",
        "½",
        "😀",
        "\uffff",
        "%",
        "%00",
        "%zz",
        "%ff",
        "%2F",
        "+",
        "=",
        "&",
        "?",
        "#",
        ";",
    ),
    *(
        "'",
        '"',
        "\\",
        "`",
        "' OR 1=1 --",
        "{0}",
        "{{7*7}}",
        "%s%n",
        "${HOME}",
        "<script>",
        "=1+1",
        "*",
        "_",
        "(",
        "[",
    ),
    *(
        ":",
        "::",
        "/",
        "//",
        "..",
        "../..",
        ".",
        "-",
        ",",
        "@",
        "|",
        "test:",
        ":1",
        "job:",
        "=?base64?",
        "=?base64?/w==?=",
    ),
    *(
        "0",
        "-1",
        "1e999",
        "NaN",
        "9" * 30,
        "9" * 5000,
        "0000-00-00",
        "9999-12-31",
        "0001-01-01",
        "0s",
        "99999999999d",
    ),
    *("a" * 201, "a " * 200, "é" * 2001, "x" * 10_001, "null", "true"),
]
VALUES = [
    None,
    True,
    False,
    0,
    -1,
    1,
    2**31,
    2**63,
    -(2**64),
    10**400,
    0.5,
    -0.0,
    1e308,
    float("nan"),
    [],
    {},
]
VALUES += [[[]], [None], [""], {"": None}, {"a": {"a": []}}, ["a"] * 600]
_BYTES = [text.encode(errors="surrogatepass") for text in TEXTS]
_BYTES += [b"\xff", b"\xc0\x80", b"[" * 3000, b'{"a":' * 3000, b"\r\n", b"\r\n\r\n", b"}", b"]"]


def _spliced(chance, whole, pieces):
    for _ in range(chance.choice((1, 1, 1, 2, 4))):
        start = chance.randint(0, len(whole))
        end = start + chance.choice((0, 0, 1, 1, 3, 20, len(whole)))
        elsewhere = chance.randint(0, len(whole))
        piece = chance.choice((chance.choice(pieces),) * 3 + (whole[:0], whole[elsewhere : elsewhere + 12]))
        whole = whole[:start] + piece + whole[end:]
    return whole


def mutated_bytes(chance, data):
    return _spliced(
        chance, data, _BYTES if chance.random() < 0.8 else [chance.randbytes(chance.randint(1, 4))]
    )


def mutated_text(chance, text):
    if chance.random() < 0.15:
        return chance.choice(TEXTS)
    return _spliced(chance, text, TEXTS if chance.random() < 0.7 else [chr(chance.randrange(0x250))])


def mutated_value(chance, value):
    """A copy, with one part changed, dropped or added."""
    if isinstance(value, dict | list) and value and chance.random() < 0.92:
        value = copy.copy(value)
        place = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        roll = chance.random()
        if roll < 0.08:
            del value[place]
        elif roll < 0.14 and isinstance(value, dict):
            value[mutated_text(chance, place)] = value[place]
        else:
            value[place] = mutated_value(chance, value[place])
        return value
    if isinstance(value, str) and chance.random() < 0.7:
        return mutated_text(chance, value)
    return chance.choice(chance.choice((VALUES, VALUES, TEXTS)))
