"""Running ``sgtgeo`` as a user does, and calling its server."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil


def parser_of(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("texts", type=Path)
    parser.add_argument("model", type=Path)
    return parser


@contextmanager
def running(*arguments: object, variables: Mapping[str, str] | None = None) -> Iterator["subprocess.Popen[str]"]:
    """The command on the CPU, with its messages in a pipe. It is stopped if it outlasts the block."""
    line = [sys.executable, "-m", "sgtgeo", *map(str, arguments), "--device", "cpu"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env={**os.environ, **(variables or {})}) as process:
        try:
            yield process
        finally:
            process.terminate()


def finish(process: "subprocess.Popen[str]") -> str:
    """Its messages, once it has succeeded."""
    messages = process.communicate()[1]
    if process.returncode:
        raise RuntimeError(f"status {process.returncode}: {messages}")
    return messages


@contextmanager
def server(
    model: Path, *flags: object, variables: Mapping[str, str] | None = None
) -> Iterator[tuple["subprocess.Popen[str]", int]]:
    """A server that is ready, and its port on loopback."""
    with running("serve", model, "--port", 0, *flags, variables={**(variables or {}), "SGTGEO_TOKEN": ""}) as process:
        assert process.stderr is not None
        if not (line := process.stderr.readline()).startswith("serving on"):
            raise RuntimeError(line)
        yield process, int(line.rpartition(":")[2])


def connect(port: int) -> HTTPConnection:
    return HTTPConnection("127.0.0.1", port, timeout=300)


def post(connection: HTTPConnection, body: bytes, headers: Mapping[str, str] | None = None) -> tuple[int, Any]:
    connection.request("POST", "/tag", body, dict(headers or {}))
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def request(text: str) -> bytes:
    return json.dumps({"documents": [{"text": text}]}).encode()


def megabytes(process: "subprocess.Popen[str]") -> float:
    """The resident memory of a command with its workers."""
    parent = psutil.Process(process.pid)
    return sum(member.memory_info().rss for member in [parent, *parent.children(recursive=True)]) / 1e6
