"""``sgtgeo demo``."""

import json
import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

import sgtgeo
from sgtgeo import sample
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import Device
from sgtgeo.cli.terminal import results, visible
from sgtgeo.cli.writing import Overwrite
from sgtgeo.document import Document

logger = logging.getLogger(__name__)

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_SETTINGS = {"epochs": 15, "batch_tokens": 256}


def demo(
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The model folder to write.")] = Path("demo-model"),
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Train on a small fictional, model-labelled corpus, then tag text that the model has not seen."""
    quiet_libraries()
    from sgtgeo.model.storage.folder import CONFIG
    from sgtgeo.training.destination import Destination

    config = out.expanduser() / CONFIG
    if not overwrite and _is_the_demo_s(config):
        logger.info("%s holds the demo's model already; --overwrite trains it again", out)
    else:
        # Only a run of the demo's own data and settings can be resumed.
        is_stopped = bool(Destination(out, (), resume=True, overwrite=False).stopped_stages()) and not config.exists()
        sgtgeo.train(
            sample.TRAIN,
            dev=sample.DEV,
            out=out,
            encoder=_ENCODER,
            settings=_SETTINGS | {"small_data": False},
            resume=is_stopped and not overwrite,
            overwrite=overwrite,
            device=device,
        )
    paragraphs = sample.UNSEEN.read_text(encoding="utf-8").strip().split("\n\n")
    console = results()
    for document in sgtgeo.Tagger.from_pretrained(out, device=device).predict(paragraphs):
        console.print("", document.text, "", sep="\n")
        console.print(_entities(document))
    logger.info("to tag your own text: sgtgeo predict %s FILE", shlex.quote(str(out)))


def _is_the_demo_s(config: Path) -> bool:
    """Whether a model's ``sgtgeo.json`` tells of the demo's settings and data."""
    entities = sum(len(document.entities) for document in sgtgeo.read(sample.TRAIN))
    try:
        model = json.loads(config.read_bytes())
        return model["training"]["entities"] == entities and _SETTINGS.items() <= model["settings"].items()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return False


def _entities(document: Document) -> Table:
    """Each entity is indented under those that contain it."""
    table = Table("Entity", "Type", "Offsets", "Score", box=None)
    for index, entity in enumerate(document.entities):
        depth = sum(outer.end >= entity.end for outer in document.entities[:index])
        name = "  " * (depth - 1) + "└ " * bool(depth) + visible(entity.text)
        table.add_row(name, entity.label, f"{entity.start}-{entity.end}", f"{entity.score:.2f}")
    return table
