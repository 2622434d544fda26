"""Whether a job that gets SIGKILL at three points ends with the bytes of an unbroken one.

python -m experiments.benchmarks.serving.kills TEXTS MODEL [--workers N]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import sgtgeo
from experiments.benchmarks.serving.commands import finish, parser_of, running
from sgtgeo.serving.jobs.job import batch_characters
from sgtgeo.serving.jobs.source import in_batches
from sgtgeo.serving.jobs.state import State


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    batches = sum(1 for _ in in_batches(sgtgeo.read(options.texts, text_only=True), batch_characters(False)))
    line = ["predict", options.model, options.texts, "--workers", options.workers, "--resume", "--out"]
    with TemporaryDirectory() as folder:
        whole, broken = Path(folder, "whole.jsonl"), Path(folder, "broken.jsonl")
        with running(*line, whole) as process:
            finish(process)
        journal = State(broken).results / "journal"

        def finished() -> int:
            return journal.read_bytes().count(b"\n") if journal.exists() else 0

        for quarter in (1, 2, 3):
            goal = max(batches * quarter // 4, finished() + 1)
            with running(*line, broken) as process:
                while process.poll() is None and finished() < goal:
                    time.sleep(0.05)
                process.kill()
                if process.wait() >= 0:
                    raise SystemExit(f"The job ended before it could be killed. Give more text. {finish(process)}")
            print(f"killed after {finished()} of {batches} batches", flush=True)
        with running(*line, broken) as process:
            finish(process)
        is_same = broken.read_bytes() == whole.read_bytes()
        print(f"{broken.stat().st_size:,} bytes, {'the same as' if is_same else 'NOT those of'} an unbroken run's")
    return int(not is_same)


if __name__ == "__main__":
    sys.exit(main())
