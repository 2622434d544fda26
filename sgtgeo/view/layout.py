"""What surrounds the marked text: a document's heading and legend, the page, its style and its script."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files

from sgtgeo.view.markup import escape

_LONGEST_NAME, _MOST_LISTED_OPEN = 100, 40

HINT = (
    '<p class="sgtgeo-hint">A number after a type is the model\'s score, from 0 to 1. Click a mention, or reach it '
    "with <kbd>Tab</kbd> and press <kbd>Enter</kbd>, to select it. <kbd>←</kbd> <kbd>→</kbd> move the selection and "
    "<kbd>Esc</kbd> clears it.</p>\n"
)


def filters(more: str = "") -> str:
    """The script lists the types, since a page is written before all its documents are known."""
    choice = "<label>Type <select autocomplete=off><option value=''>All</option></select></label>"
    return f'<p class="sgtgeo-filters">{choice}{more} <output></output></p>\n'


def article(name: str, legend: Iterable[tuple[str, int, int]], marked_text: str, *, labelled: bool = True) -> str:
    """One document. ``legend`` holds (name, hue, count)."""
    keys = "".join(
        f'<li style="--hue:{hue}"><bdi>{escape(key)}</bdi> <b>{count}</b></li>' for key, hue, count in legend
    )
    keys = keys or f"<li>{'no entities' if labelled else 'not labelled'}</li>"
    heading = f"<h2>{escape(name)}</h2>" if name else ""
    return (
        f'<article class="sgtgeo-document"><header>{heading}'
        f'<ul class="sgtgeo-legend">{keys}</ul></header>'
        f'{marked_text}<div class="sgtgeo-details" aria-live="polite"></div></article>\n'
    )


def entity_list(entities: Sequence[tuple[str, str, int, int]]) -> str:
    """Each is (name, type, hue, count). A long list starts closed."""
    items = "".join(
        f'<li tabindex="0" data-entity="{number}" title="{escape(label)}" style="--hue:{hue}">'
        f"<bdi>{escape(name[:_LONGEST_NAME])}</bdi> <b>{count}</b></li>"
        for number, (name, label, hue, count) in enumerate(entities, 1)
    )
    state = " open" if len(entities) <= _MOST_LISTED_OPEN else ""
    return items and f'<details class="sgtgeo-entities"{state}><summary>Entities</summary><ul>{items}</ul></details>'


def whole_page(title: str, body: Iterable[str]) -> Iterator[str]:
    """A page whose security policy lets it run its own script and load nothing."""
    script = asset("view.js")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    yield (
        '<!doctype html>\n<html lang="en" class="sgtgeo-page">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy" '
        f"content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'\">\n"
        f"<title>{title}</title>\n<style>{asset('view.css')}</style>\n<script>{script}</script>\n"
        f'</head>\n<body>\n<main class="sgtgeo">\n<h1>{title}</h1>\n'
    )
    yield from body
    yield "</main>\n</body>\n</html>\n"


def embedded(body: str) -> str:
    """An element for someone else's page. The ``ignore`` classes keep a notebook from typesetting ``$``."""
    return (
        f'<div class="sgtgeo tex2jax_ignore mathjax_ignore"><style>{asset("view.css")}</style>'
        f"{body}<script>{asset('view.js')}</script></div>"
    )


@cache
def asset(name: str, package: str = "sgtgeo.view") -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")
