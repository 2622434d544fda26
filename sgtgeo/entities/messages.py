"""Messages that hold nothing of the input: only sgtgeo's own wording, and counts.

It is an allow-list, so that a message which is added anywhere later needs no care.
"""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

_NUMBER = r"\d{1,3}(?:,\d{3})*|\d{4}"
_PLAIN = re.compile(rf"\(?(?:(?:{_NUMBER})(?:\.\d)?%?|(?P<word>[a-z\-][a-z\d\-]*))?[.,:;)]{{0,2}}")
_LINE = re.compile(r":(\d+)(?=:?$|: )")


def discreet(message: str, inputs: Sequence[str] = ()) -> str:
    """``message`` with dots for all but the string literals of this package, where they stand whole, and counts.

    A place in one of the ``inputs`` is given by that one's number, since a file's name is often a person's.

    Example:
        >>> discreet("in/Venn.csv:7: 'Venn' To go on without it, pass --skip-bad-records.", ["in"])
        'a file in input 1, line 7: … To go on without it, pass --skip-bad-records.'
    """
    found = sorted((phrase for phrase in _wording()[0] if phrase in message), key=len, reverse=True)
    parts = re.split(rf"(?<!\w)({'|'.join(map(re.escape, found)) or '(?!)'})(?!\w)", message)
    return "".join(part if index % 2 else _without_values(part, inputs) for index, part in enumerate(parts))


def _without_values(gap: str, inputs: Sequence[str]) -> str:
    """All goes from the first token that is not ours to the last, so the small words of a quote go with it."""
    if not (foreign := [token for token in re.finditer(r"\S+", gap) if not _is_ours(token[0])]):
        return gap
    value = gap[foreign[0].start() : foreign[-1].end()]
    opening, closing = "(" * value.startswith("("), re.search(r"\)?[.,:;]?$", value)
    assert closing is not None
    place = _place(value[len(opening) : closing.start()], inputs)
    return f"{gap[: foreign[0].start()]}{opening}{place}{closing[0]}{gap[foreign[-1].end() :]}"


def _is_ours(token: str) -> bool:
    plain, words = _PLAIN.fullmatch(token), _wording()[1]
    return bool(plain and (not (word := plain["word"]) or word in words or word.removesuffix("s") in words))


def _place(value: str, inputs: Sequence[str]) -> str:
    for number, path in sorted(enumerate(inputs, 1), key=lambda pair: -len(pair[1])):
        if f"{value}:".startswith((f"{path}:", f"{path}/")):
            place = f"{'a file in ' * value.startswith(f'{path}/')}input {number}"
            line = _LINE.search(value, len(path))
            return f"{place}, line {line[1]}{': …' * (line.end() < len(value))}" if line else place
    return "…"


@cache
def _wording() -> tuple[frozenset[str], frozenset[str]]:
    """The literals of several words, and those of one. A template counts as its fixed pieces.

    The system's texts for errors, such as a full disk, are among them.
    """
    files = Path(__file__).parents[1].rglob("*.py")
    code = (SourceFileLoader("", str(file)).get_code("") for file in files)
    texts = _literals((*code, *map(os.strerror, errno.errorcode)))
    pieces = {piece.strip(" .,:;()") for text in texts for piece in re.split(r"%[.\d]*[sdrfg]", text)}
    phrases = frozenset(piece for piece in pieces if re.search(r"[a-z]\W* \W*\w", piece))
    return phrases, frozenset(pieces - phrases)


def _literals(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, CodeType | tuple):
        for item in value.co_consts if isinstance(value, CodeType) else value:
            yield from _literals(item)
