"""A command that takes each option of one value once."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from sgtgeo.errors import SgtgeoError


class Command(TyperCommand):
    """Refuses a repeated option, where the parser would keep the last value and drop the others in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                raise SgtgeoError(f"{option.opts[0]} is given {count} times, but takes one value. Give it once.")
        return super().parse_args(ctx, args)
