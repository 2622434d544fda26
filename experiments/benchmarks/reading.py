"""The CPU time of reading files, here and in another copy of the package.

    python -m experiments.benchmarks.reading OTHER_CHECKOUT FILE...

The two take turns, each in a process of its own, and the best of the rounds counts. The last column says whether
they read the same documents.
"""

import json
import subprocess
import sys
from pathlib import Path

ROUNDS = 3
_MEASURE = """
import hashlib, json, logging, sys, time
from sgtgeo.formats import read
logging.disable(logging.WARNING)
for path in sys.argv[1:]:
    start = time.process_time()
    documents = list(read(path))
    seconds = time.process_time() - start
    print(json.dumps([seconds, hashlib.sha256(json.dumps([d.to_dict() for d in documents]).encode()).hexdigest()]))
"""


def measure(checkout: Path, files: list[Path]) -> list[tuple[float, str]]:
    """Each file's seconds, and a digest of its documents. ``-c`` imports from the working folder first."""
    output = subprocess.check_output([sys.executable, "-c", _MEASURE, *files], cwd=checkout, text=True)
    return [tuple(json.loads(line)) for line in output.splitlines()]


def main() -> None:
    other, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    rounds = [(measure(Path(__file__).parents[2], files), measure(other, files)) for _ in range(ROUNDS)]
    print("file", "here (s)", "other (s)", "ratio", "same", sep="\t")
    for index, file in enumerate(files):
        (here, ours), (there, theirs) = (min(sides[side][index] for sides in rounds) for side in (0, 1))
        print(file.name, f"{here:.2f}", f"{there:.2f}", f"{here / there:.2f}", ours == theirs, sep="\t")


if __name__ == "__main__":
    main()
