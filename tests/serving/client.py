"""A server on a free port of loopback, and requests to it."""

import http.client
import json
import socket
import threading
import time
from contextlib import closing, contextmanager
from typing import NamedTuple

from sgtgeo.serving.http.limits import Limits
from sgtgeo.serving.http.scheduler import Scheduler
from sgtgeo.serving.http.server import make_server
from sgtgeo.serving.http.service import Service


class Answer(NamedTuple):
    status: int
    body: object
    headers: object


class Client(NamedTuple):
    port: int

    def send(self, path, body=None, headers=None):
        """The connection, with the request sent. A body that is not bytes or an iterator is sent as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", path, data, headers or {})
        return connection

    def call(self, path, body=None, headers=None):
        return answer(self.send(path, body, headers))

    def tag(self, *texts, headers=None):
        return self.call("/tag", request(*texts), headers)


def request(*texts):
    return {"documents": [{"text": text} for text in texts]}


def answer(connection):
    with closing(connection):
        response = connection.getresponse()
        return Answer(response.status, json.loads(response.read()), response.headers)


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def serving(replica, token=None, **limits):
    """The real server in a thread, around a replica that is already loaded, or a function that starts one."""
    start = replica if callable(replica) else lambda: replica
    with socket.create_server(("127.0.0.1", 0)) as listener, closing(Scheduler(start)) as scheduler:
        server = make_server(Service(scheduler, Limits(**limits), token, "v1"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Client(listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()


class Held:
    """A real replica that records its batches, and holds any with ``HOLD`` in a text until ``go`` is set."""

    def __init__(self, replica):
        self.replica, self.info, self.batches = replica, replica.info, []
        self.holding, self.go, self._turn = threading.Event(), threading.Event(), threading.Lock()

    def tag(self, documents, options):
        self.batches.append([document.text for document in documents])
        if any("HOLD" in document.text for document in documents):
            self.holding.set()
            assert self.go.wait(600)
        with self._turn:
            return self.replica.tag(documents, options)

    def close(self):
        self.go.set()
