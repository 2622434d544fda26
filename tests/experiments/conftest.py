import pytest

import sgtgeo
from tests.tiny import PEOPLE, PLACES, corpus

CORPORA = ("ace2004", "ace2005", "bc5cdr", "conll2003", "genia", "ontonotes5")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A data folder with a tiny stand-in under the name of each of the paper's corpora."""
    root = tmp_path_factory.mktemp("data")
    for name in CORPORA:
        (root / name / "dictionary").mkdir(parents=True)
        for seed, split in enumerate(("train", "dev", "test")):
            sgtgeo.write(corpus(6, seed), root / name / f"{split}.jsonl")
        entries = [f"PERSON\t{person}\n" for person in PEOPLE] + [f"PLACE\t{place}\n" for place in PLACES]
        (root / name / "dictionary/dict_core.txt").write_text("".join(entries))
    return root
