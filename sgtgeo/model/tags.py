"""What the tags of a token classifier mean."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

# Begins, is inside, ends, or is all of an entity: BIO, BIOES, BILOU, BMES and BMEWO.
_ROLES = {"B": 0, "I": 1, "M": 1, "E": 2, "L": 2, "S": 3, "U": 3, "W": 3}
_ROLE = f"(?P<role>[{''.join(_ROLES)}])"
_FORMS = [
    re.compile(form, re.IGNORECASE | re.DOTALL)
    for form in (f"{_ROLE}[-_:. ](?P<type>.+)", f"(?P<type>.+)[-_:. ]{_ROLE}", f"{_ROLE}(?P<type>)")
]
_OUTSIDE = re.compile(r"(\w[-_])?O|O[-_]\w|0", re.IGNORECASE)
_ALSO_OUTSIDE = re.compile(r"OTHERS?|OUT(SIDE)?|NONE", re.IGNORECASE)
_MARKER = re.compile(r"X|PAD|\[.+\]|<.+>", re.IGNORECASE)
_SEEMS_A_ROLE = re.compile(r"^([BI]|BEGIN|INSIDE)[-_:. ]|[-_:. ]([BI]|BEGIN|INSIDE)$", re.IGNORECASE)
_ONE_LETTER = re.compile(r"^\w[-_:. ]|[-_:. ]\w$")
_UNTYPED = "ENTITY"


class Tags(NamedTuple):
    """A classifier's tags.

    Attributes:
        labels: The sorted types.
        roles: ``[num_tags, 4, num_types]``: 1 where a tag begins, is inside, ends or is all of an entity.
        repeats: ``[num_tags]`` booleans: the tag is ``X``, which stands for more of the same word.
    """

    labels: tuple[str, ...]
    roles: Tensor
    repeats: Tensor


def read_tags(tags: Sequence[str]) -> Tags:
    """Each tag has its role before its type or after it, or else all are bare types beside an ``O``.

    Raises:
        ValueError: The scheme is none of these.
    """
    outside = set(filter(_OUTSIDE.fullmatch, tags))
    # Beside an O and bare types, OTHER is a type too.
    if not outside or any(map(_SEEMS_A_ROLE.search, tags)):
        outside |= set(filter(_ALSO_OUTSIDE.fullmatch, tags))
    parts = _roles_and_types([tag for tag in tags if tag not in outside and not _MARKER.fullmatch(tag)], bool(outside))
    labels = sorted({label for _, label in parts.values()})
    roles = torch.zeros(len(tags), 4, len(labels))
    for index, tag in enumerate(tags):
        if tag in parts:
            roles[index, _ROLES[parts[tag][0]], labels.index(parts[tag][1])] = 1
    return Tags(tuple(labels), roles, torch.tensor([tag.upper() == "X" for tag in tags]))


def _roles_and_types(tags: Sequence[str], has_outside: bool) -> dict[str, tuple[str, str]]:
    for form in _FORMS:
        found = list(filter(None, map(form.fullmatch, tags)))
        if len(found) == len(tags) and any(match["role"] in "BIbi" for match in found):
            return {match[0]: (match["role"].upper(), match["type"] or _UNTYPED) for match in found}
    differ_by_a_letter = len({_ONE_LETTER.sub("", tag) for tag in tags}) < len(set(tags))
    if not (tags and has_outside) or differ_by_a_letter or any(map(_SEEMS_A_ROLE.search, tags)):
        odd = sorted(tags, key=lambda tag: bool(_FORMS[0].fullmatch(tag)))[:3]
        raise ValueError(f"its tags, such as {', '.join(map(repr, odd))}, follow no known scheme for entities")
    return {tag: ("I", tag) for tag in tags}
