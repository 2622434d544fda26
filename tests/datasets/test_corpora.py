import gzip
import hashlib
import json
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from sgtgeo import SgtgeoError
from sgtgeo.datasets import ACE2004, ACE2005, BC5CDR, GENIA, CoNLL2003, OntoNotes5
from tests.corpora import DATA, needs_corpora

PUBTATOR = b"1|t|Zorbamine and gout.\n1|a|It helped.\n"
PUBTATOR += b"1\t0\t9\tZorbamine\tChemical\tD1\n1\t14\t18\tgout\tDisease\tD2\n"
BC5CDR_DEV = "CDR_DevelopmentSet.PubTator.txt.gz"
SPERT = json.dumps(
    [
        {
            "tokens": ["Her", "ship", "sank"],
            "entities": [{"type": "VEH", "start": 0, "end": 2}],
            "relations": [],
        }
    ]
)
DYGIE = json.dumps({"doc_key": "a", "sentences": [["Her", "ship", "sank"]], "ner": [[[0, 0, "PER"], [0, 1, "VEH"]]]})
CONLL = "-DOCSTART- -X- O O\n\nArden NNP I-NP I-LOC\nfell VBD I-VP O\n"
CONLL_2012 = """#begin document (nw/a); part 000
nw/a 0 0 Arden NNP (TOP(S(NP*) - - - - (GPE) -
nw/a 0 1 fell VBD (VP*))) - - - - * -

#end document
"""


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serves ``server.folder`` on the loopback address, in place of the corpora's public addresses."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            self.server.asked.append(self.path)

    folder = tmp_path / "served"
    folder.mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.folder, server.asked = folder, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for corpus in (BC5CDR, GENIA):
            monkeypatch.setattr(corpus, "url", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.fixture
def make(tmp_path, tiny_encoder):
    return lambda corpus, *split, **arguments: corpus(tmp_path, *split, encoder=tiny_encoder, **arguments)


def mentions(dataset):
    """The gold entities, as the graphs hold them."""
    return [
        (document.text[graph.word_offsets[first, 0] : graph.word_offsets[last, 1]], dataset.labels[label])
        for document, graph in zip(dataset.documents, dataset, strict=True)
        for (first, last), label in zip(graph.gold_words, graph.gold_label, strict=True)
    ]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def test_only_the_split_asked_for_is_downloaded_and_only_once(make, server, monkeypatch):
    packed = gzip.compress(PUBTATOR)
    (server.folder / BC5CDR_DEV).write_bytes(packed)
    monkeypatch.setitem(BC5CDR._checksums, "dev", f"sha256:{hashlib.sha256(packed).hexdigest()}")
    for _ in range(2):
        assert mentions(make(BC5CDR, "dev")) == [("Zorbamine", "Chemical"), ("gout", "Disease")]
    assert server.asked == [f"/{BC5CDR_DEV}"]


def test_a_checksum_may_be_gits_own_id(make, server, monkeypatch, tmp_path):
    mention = {"start": 0, "end": 1, "entity_type": "protein", "text": "Zrb1"}
    record = {"tokens": ["Zrb1", "binds"], "doc_id": "a", "entity_mentions": [mention]}
    path = put(server.folder / "train.jsonlines", json.dumps(record))
    with pytest.raises(SgtgeoError, match='expected "54f533cb'):
        make(GENIA)
    assert not list((tmp_path / "GENIA" / "raw").iterdir())
    blob = subprocess.check_output(["git", "hash-object", path], text=True, cwd=server.folder).strip()
    monkeypatch.setitem(GENIA._checksums, "train", f"git-blob:{blob}")
    assert mentions(make(GENIA)) == [("Zrb1", "protein")]


@pytest.mark.parametrize(("served", "message"), [(BC5CDR_DEV, 'expected "9d665595'), ("other", "404")])
def test_a_wrong_or_failed_download_leaves_nothing(make, server, tmp_path, served, message):
    (server.folder / served).write_bytes(gzip.compress(PUBTATOR))
    with pytest.raises(SgtgeoError, match=f"{message}.*pass files="):
        make(BC5CDR, "dev")
    assert not list((tmp_path / "BC5CDR" / "raw").iterdir())


@pytest.mark.parametrize(
    ("corpus", "split", "name", "content", "expected"),
    [
        (BC5CDR, "test", "CDR_TestSet.PubTator.txt", PUBTATOR.decode(), ("gout", "Disease")),
        (CoNLL2003, "dev", "eng.testa", CONLL, ("Arden", "LOC")),
        (CoNLL2003, "dev", "valid.txt", CONLL, ("Arden", "LOC")),
        (ACE2004, "train", "ace04_train.json", SPERT, ("Her ship", "VEH")),
        (ACE2005, "test", "test.json", DYGIE, ("Her ship", "VEH")),
        (OntoNotes5, "dev", "development/nw/a.v4_gold_conll", CONLL_2012, ("Arden", "GPE")),
    ],
    ids=["pubtator", "conll", "conll-valid", "spert", "dygie", "conll-2012"],
)
def test_the_holders_files_are_taken_by_name_or_from_the_raw_folder(
    make, server, tmp_path, corpus, split, name, content, expected
):
    given = make(corpus, split, files=put(tmp_path / "mine" / name, content))
    put(tmp_path / corpus.__name__ / "raw" / name, content)
    assert mentions(given)[-1] == mentions(make(corpus, split))[-1] == expected
    assert not server.asked


def test_a_split_that_is_absent_ambiguous_or_unknown_is_refused(make, tmp_path):
    with pytest.raises(SgtgeoError, match=r"ACE2005.raw: .* never downloaded"):
        make(ACE2005)
    for name in ("train.json", "train_dev.json"):
        put(tmp_path / "ACE2005" / "raw" / name, SPERT)
    with pytest.raises(SgtgeoError, match=r"train\.json, train_dev\.json"):
        make(ACE2005)
    with pytest.raises(SgtgeoError, match="no split 'val'"):
        make(GENIA, "val")


@needs_corpora
def test_the_real_genia_dev_file_passes_its_checksum_and_has_the_listed_types(make, server):
    (server.folder / "dev.jsonlines").symlink_to(DATA / "genia" / "dev.jsonlines")
    dataset = make(GENIA, "dev", settings={"context": "none"})
    assert (len(dataset), len(mentions(dataset))) == (199, 4714)
