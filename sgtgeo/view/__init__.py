"""Documents as HTML that needs no other file and no network."""

from sgtgeo.view.entities import fragment, page

__all__ = ["fragment", "page"]
