"""The corpora and the encoder, laid out as the studies expect them."""

import gzip
import os
import shutil
from itertools import islice
from pathlib import Path

from huggingface_hub import constants

import sgtgeo
from experiments.corpora import find_corpus
from sgtgeo import SgtgeoError

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_SMALL_DOCUMENTS = 24


def unpack(source: Path, target: Path) -> None:
    """Mirror the folder with its gzipped files unpacked, so that they have the names and digests of the plain ones."""
    for folder, _, names in os.walk(source, followlinks=True):
        (mirror := target / Path(folder).relative_to(source)).mkdir(parents=True)
        for name in names:
            if not name.endswith(".gz"):
                (mirror / name).symlink_to(Path(folder, name).resolve())
            elif (plain := name.removesuffix(".gz")) not in names:
                try:
                    (mirror / plain).write_bytes(gzip.decompress(Path(folder, name).read_bytes()))
                except (gzip.BadGzipFile, EOFError) as error:
                    raise SgtgeoError(f"{Path(folder, name)}: {error}. Copy it again.") from None


def cut(source: Path, target: Path) -> None:
    """The first documents of each of BC5CDR's splits, with its dictionary, and no other corpus."""
    (folder := target / "bc5cdr").mkdir(parents=True)
    for split, path in find_corpus(source, "bc5cdr", trees=False, dictionary=False).splits.items():
        sgtgeo.write(islice(sgtgeo.read(path), _SMALL_DOCUMENTS), folder / f"{split}.jsonl")
    if (dictionary := source / "bc5cdr/dictionary").is_dir():
        shutil.copytree(dictionary, folder / "dictionary")


def stand_in(encoder: Path, cache: Path) -> None:
    """From now on, new processes find ``encoder`` under MiniLM's name, other encoders in the user's cache, and no Hub.

    The name stays in every setting, so that runs keep their ids and no result holds the folder's path.
    """
    if not (encoder / "config.json").is_file():
        raise SgtgeoError(f"{encoder}: no config.json here. Give --encoder a folder with a copy of {ENCODER}.")
    repository, revision = cache / f"models--{ENCODER.replace('/', '--')}", "0" * 40
    for folder in ("refs", "snapshots"):
        (repository / folder).mkdir(parents=True)
    (repository / "refs/main").write_text(revision)
    (repository / "snapshots" / revision).symlink_to(encoder.resolve())
    for other in Path(constants.HF_HUB_CACHE).glob("models--*"):
        if other.name != repository.name:
            (cache / other.name).symlink_to(other.resolve())
    os.environ.update(HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE="1")
