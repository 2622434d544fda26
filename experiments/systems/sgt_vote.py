"""sgtgeo's own model, tagging under ``refine=vote``."""

from functools import partial

from experiments.systems import sgt

tag = partial(sgt.tag, refine="vote")
