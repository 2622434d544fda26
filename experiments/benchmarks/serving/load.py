"""The server under a long, light load with bad requests among the good. Every answer is checked.

python -m experiments.benchmarks.serving.load TEXTS MODEL [--minutes 10] [--clients 4] [--pause 1]
"""

import json
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException
from itertools import islice
from typing import Any

import sgtgeo
from experiments.benchmarks.serving.commands import connect, finish, megabytes, parser_of, post, request, server
from sgtgeo.cli.libraries import quiet_libraries
from sgtgeo.serving.http.scheduler import LONG_DOCUMENT_CHARACTERS

_TEXTS = 100
_BAD_SHARE, _LONG_SHARE = 0.25, 0.002
# A body, headers, and the status that is due. Without one, the client leaves before the answer.
_BAD: dict[str, tuple[bytes, dict[str, str], int | None]] = {
    "cut JSON": (b'{"documents": [{"text": "a', {}, 400),
    "not UTF-8": (b'{"documents": [{"text": "\xe4"}]}', {}, 400),
    "deep JSON": (b"[" * 50_000, {}, 400),
    "wrong shape": (b'{"documents": [{"text": 7}]}', {}, 422),
    "too many documents": (json.dumps({"documents": [{"text": ""}] * 10_001}).encode(), {}, 413),
    "too large": (b"", {"Content-Length": "99000000"}, 413),
    "half a body": (b'{"documents"', {"Content-Length": "500"}, None),
    "no wait for the answer": (request("Aspirin eased the pain."), {}, None),
}


def keys(record: dict[str, Any]) -> list[tuple[int, int, str]]:
    return [(entity["start"], entity["end"], entity["label"]) for entity in record["entities"]]


def send_bad(port: int, kind: str) -> bool:
    body, headers, due = _BAD[kind]
    with closing(connect(port)) as connection:
        if due is None:
            connection.request("POST", "/tag", body, headers)
        return due is None or post(connection, body, headers)[0] == due


def send_good(port: int, expected: dict[str, Any]) -> bool:
    with closing(connect(port)) as connection:
        status, answer = post(connection, request(expected["text"]))
    return status == 200 and [(r["text"], keys(r)) for r in answer["documents"]] == [(expected["text"], keys(expected))]


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--pause", type=float, default=1, help="mean seconds between a client's requests")
    options = parser.parse_args()
    quiet_libraries()
    texts = [document.text for document in islice(sgtgeo.read(options.texts, text_only=True), _TEXTS)]
    joined = "\n\n".join(texts)
    texts.append((joined * (1 + LONG_DOCUMENT_CHARACTERS // len(joined)))[: LONG_DOCUMENT_CHARACTERS + 1])
    # In fp32 a document's entities do not depend on its batch.
    tagger = sgtgeo.Tagger.from_pretrained(options.model, device="cpu", settings={"precision": "fp32"})
    *short, long = (document.to_dict() for document in tagger.predict(texts))

    def client(seed: int) -> Counter[tuple[str, bool]]:
        chance, counts = random.Random(seed), Counter[tuple[str, bool]]()
        while time.monotonic() < end:
            draw = chance.random()
            kind = chance.choice(list(_BAD)) if draw < _BAD_SHARE else "long" if draw > 1 - _LONG_SHARE else "good"
            expected = long if kind == "long" else chance.choice(short)
            try:
                counts[kind, send_bad(port, kind) if kind in _BAD else send_good(port, expected)] += 1
            except (OSError, HTTPException):
                counts[kind, False] += 1
            time.sleep(chance.expovariate(1 / options.pause))
        return counts

    with server(options.model, "--set", "precision=fp32") as (process, port):
        counts = Counter({("long", send_good(port, long)): 1, ("good", send_good(port, short[0])): 1})
        before, end = megabytes(process), time.monotonic() + 60 * options.minutes
        with ThreadPoolExecutor(options.clients) as threads:
            counts = sum(threads.map(client, range(options.clients)), counts)
        after = megabytes(process)
        process.terminate()
        log = finish(process)
    print("| Request | Sent | Answered wrongly or not at all |\n|---|--:|--:|")
    for kind in ("good", "long", *_BAD):
        print(f"| {kind} | {counts[kind, True] + counts[kind, False]:,} | {counts[kind, False]:,} |")
    print(f"\nMemory with both workers: {before:,.0f} MB before, {after:,.0f} MB after. The log: {log or 'empty'}")
    return int(any(not is_right for _, is_right in counts))


if __name__ == "__main__":
    sys.exit(main())
