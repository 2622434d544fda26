"""Groups, links and redaction on public corpora, and the loading of a long list of names.

python -m experiments.benchmarks.entities groups REDOCRED_FILE
python -m experiments.benchmarks.entities links BC5CDR_TRAIN BC5CDR_DEV
python -m experiments.benchmarks.entities redaction MODEL FILE [--types T,T] [--presidio PYTHON]
python -m experiments.benchmarks.entities names [COUNT]
python -m experiments.benchmarks.entities speed MODEL FILE
"""

import json
import random
import resource
import subprocess
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import sgtgeo
from sgtgeo import Document, Entity
from sgtgeo.cli.libraries import collect_seldom, quiet_libraries
from sgtgeo.cli.options import Types, split_types
from sgtgeo.document import number_groups
from sgtgeo.entities.linking import Linker
from sgtgeo.entities.redaction import Redactor
from sgtgeo.formats.dictionary import read_dictionary
from sgtgeo.text.dictionary import Dictionary
from sgtgeo.text.names import spelling_of

app = typer.Typer(help=__doc__, add_completion=False)

_PRESIDIO = """
import json, sys
from presidio_analyzer import AnalyzerEngine
engine = AnalyzerEngine()
print(json.dumps([[(r.start, r.end) for r in engine.analyze(t, "en", ["PERSON"])] for t in json.load(sys.stdin)]))
"""


@app.command()
def groups(file: Path) -> None:
    """B-cubed over the gold mentions, which carry an entity_id."""
    precision, recall, people = [], [], []
    for document in sgtgeo.read(file):
        gold, found = defaultdict(set), list(map(set, document.groups()))
        for entity in document.entities:
            gold[entity.meta["entity_id"]].add(entity)
        for group in found:
            truths = [gold[entity.meta["entity_id"]] for entity in group]
            precision += [len(group & truth) / len(group) for truth in truths]
            recall += [len(group & truth) / len(truth) for truth in truths]
        people += [g in found for g in gold.values() if len(g) > 1 and any(entity.label == "PER" for entity in g)]
    print(f"B-cubed precision {sum(precision) / len(precision):.1%}, recall {sum(recall) / len(recall):.1%}")
    print(f"People with several mentions in one whole group: {sum(people) / len(people):.1%} of {len(people)}")


@app.command()
def links(train: Path, dev: Path) -> None:
    """The ids of the gold mentions of DEV, from a list of those of TRAIN."""
    rows = {(e.label, e.text, e.meta.get("concept_id", "-1")) for d in sgtgeo.read(train) for e in d.entities}
    gold = list(sgtgeo.read(dev))
    bare = [replace(document, entities=[replace(e, meta={}) for e in document.entities]) for document in gold]
    ids = sgtgeo.score(gold, sgtgeo.link(bare, sorted(row for row in rows if row[2] != "-1"))).concepts
    assert ids is not None
    print(f"Precision {ids.precision:.1%}, recall {ids.recall:.1%}, F1 {ids.f1:.1%}")


@app.command()
def redaction(
    model: str,
    file: Path,
    types: Types = None,
    presidio: Annotated[str | None, typer.Option(help="A Python that has Presidio, to hide people with.")] = None,
) -> None:
    """What `sgtgeo evaluate --redact` reports, beside Presidio with its defaults."""
    quiet_libraries()
    tagger, chosen = sgtgeo.Tagger.from_pretrained(model), split_types(types)
    redactor = Redactor(chosen, language=tagger.settings.language)
    gold = [
        replace(document, entities=[e for e in document.entities if chosen is None or e.label in chosen])
        for document in sgtgeo.read(file)
    ]
    tagged = tagger.predict(gold, threshold=redactor.thresholds(tagger.thresholds))
    least = {label: value for label, value in tagger.thresholds.items() if chosen is None or label in chosen}
    sure = [[e for e in d.entities if (e.score or 0) >= least.get(e.label, 2)] for d in tagged]
    systems = {"The mentions at the model's threshold": sure, "sgtgeo redact": [redactor.hidden(d)[0] for d in tagged]}
    if presidio:
        texts = json.dumps([document.text for document in gold])
        output = subprocess.check_output([presidio, "-I", "-c", _PRESIDIO], input=texts, text=True)
        systems["Presidio"] = [[Entity(start, end, "PER") for start, end in spans] for spans in json.loads(output)]
    print("| | Entities with nothing left | Their letters hidden | Other letters hidden |\n|---|--:|--:|--:|")
    for name, hidden in systems.items():
        report = sgtgeo.score(gold, [Document(d.text, found) for d, found in zip(gold, hidden, strict=True)])
        whole = f"{report.coverage.share:.1%} of {report.coverage.entities:,}"
        print(f"| {name} | {whole} | {report.coverage.letter_share:.1%} | {report.other_letters:.2%} |")


@app.command()
def names(count: Annotated[int, typer.Argument()] = 1_000_000) -> None:
    """Load made-up names of one to four words as --names does, and search them."""
    collect_seldom()
    generator, syllables = random.Random(0), [a + b for a in "bcdfghklmnprstvz" for b in "aeiou"]

    def name() -> str:
        words = (generator.choices(syllables, k=generator.randint(2, 5)) for _ in range(generator.randint(1, 4)))
        return " ".join(map("".join, words))

    with TemporaryDirectory() as folder:
        with (path := Path(folder, "names.csv")).open("w") as file:
            file.write("type,name,id\n")
            file.writelines(f"T,{name()},C{number // 2}\n" for number in range(count))
        began = time.process_time()
        entries = read_dictionary(path)
    linker = Linker(entries)
    _print_cost("For sgtgeo.link", began)
    Dictionary(entries, loose=True)
    _print_cost("For --names", began)
    began = time.process_time()
    for text in (name() for _ in range(1000)):
        linker(Document(text, [Entity(0, len(text), "T")]))
    print(f"A search: {time.process_time() - began:.1f} ms")


def _print_cost(purpose: str, began: float) -> None:
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{purpose}: {time.process_time() - began:.0f} s of CPU, at most {gigabytes:.2f} GB")


@app.command()
def speed(model: str, file: Path) -> None:
    """The share of tagging that goes on giving each mention its group."""
    quiet_libraries()
    tagger, documents = sgtgeo.Tagger.from_pretrained(model), list(sgtgeo.read(file))
    tagger.predict(documents[:2])
    began = time.process_time()
    tagged = tagger.predict(documents)
    tagging = time.process_time() - began
    spelling_of.cache_clear()
    began = time.process_time()
    mentions = sum(len(number_groups(document).entities) for document in tagged)
    grouping = time.process_time() - began
    print(f"{mentions:,} mentions: {grouping:.3f} s of {tagging:.1f} s, or {grouping / tagging:.1%}")


if __name__ == "__main__":
    app()
