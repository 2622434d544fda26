"""Spellings that count as the same name."""

from functools import lru_cache

# In so short a name, case is all that tells "NO" from "no", and "AIDS" from "aid".
MAX_ACRONYM_LETTERS = 4
_HYPHENS = frozenset("-‐‑–")


@lru_cache(maxsize=1 << 16)
def folded(word: str) -> str:
    """``word`` without its case and its plural s; empty for a hyphen. A phrase is its folded words run together."""
    if word in _HYPHENS:
        return ""
    return (word[:-1] if len(word) > 2 and word[-1] == "s" else word).casefold()
