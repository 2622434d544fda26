"""``sgtgeo inspect``."""

import json
from typing import Any

from rich.table import Table

from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.cli.options import AsJson, Assignments, Config, Device, Encoder, Trees, assigned
from sgtgeo.cli.reading import Files, Reader, with_reader_options
from sgtgeo.cli.terminal import results, visible


@with_reader_options
def inspect(
    files: Files,
    as_json: AsJson = False,
    encoder: Encoder = None,
    config: Config = None,
    assignments: Assignments = None,
    trees: Trees = None,
    device: Device = None,
    *,
    reader: Reader,
) -> None:
    """Show a corpus's size, its graphs, and the entities that the settings can never find."""
    from sgtgeo.settings import choose_settings, usual_encoder

    settings = choose_settings(config, assigned(assignments), encoder=encoder)
    documents = list(reader(files))
    quiet_libraries()
    from sgtgeo.device import choose_device
    from sgtgeo.inspection import inspect_corpus

    if usual := usual_encoder(settings, choose_device(device).type):
        settings = settings.model_copy(update={"encoder": usual[0]})
    facts = inspect_corpus(documents, settings, trees or (), device)
    if as_json:
        print(json.dumps(facts, indent=2))
    else:
        results().print(_table(facts))


def _table(facts: dict[str, Any]) -> Table:
    from sgtgeo.graph.gold import Miss

    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(overflow="fold")
    table.add_column(justify="right", no_wrap=True)
    table.add_column(style="dim")

    def add(name: str, count: int, per: str = "", note: str = "") -> None:
        table.add_row(name, f"{count:,}", note.format(count / facts[per]) if per and facts[per] else "")

    for name in ("documents", "unlabelled_documents", "sentences", "words", "subwords", "encoder_passes", "entities"):
        add(name.replace("_", " ").capitalize(), facts[name])
    for label, count in facts["types"].items():
        add(f"  {visible(label)}", count, "entities", "{:.1%}")
    add("Entities that overlap another", facts["overlapping_entities"], "entities", "{:.1%}")
    table.add_row("Decoding", facts["decoding"])
    add("Widest span scored, in words", facts["max_width"])
    add("Nodes", facts["nodes"], "words", "{:.2f} a word")
    add("Entities that are nodes", facts["entities_that_are_nodes"], "entities", "{:.1%}")
    for kind, count in facts["edges"].items():
        add("Edges" if kind == "total" else f"  {kind}", count, "nodes", "{:.2f} a node")
    for cause, count in facts["unreachable"].items():
        if cause == "total":
            add("Entities that can never be found", count, "entities", "{:.2%}")
        elif count:
            add(f"  {Miss[cause.upper()]}", count)
    return table
