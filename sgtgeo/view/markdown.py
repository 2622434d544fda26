"""Users' text in Markdown."""

import re

# A colon before a space opens no link or emoji, and an underscore inside a word no emphasis.
_MARKUP = re.compile(r"[^\w .,;:()/'+=%-]|:(?! )|(?<![^\W_])_|_(?![^\W_])")


def literal(text: str) -> str:
    """``text`` as Markdown that renders as itself in a heading, a table's cell or the middle of a line."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", text)
