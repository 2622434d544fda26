"""Connecting to Ray, or starting one that keeps to this machine."""

import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from sgtgeo.errors import SgtgeoError, first_line

_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection to the cluster at ``address``. ``local`` starts one, and stops it afterwards."""
    if address == "local" and "ray" in sys.modules:
        raise SgtgeoError("--ray local must be the first to import Ray, to keep it on loopback. Use a new process.")
    # This also keeps Ray Data from polling a Prometheus server.
    variables = {"RAY_USAGE_STATS_ENABLED": "0"}
    if address == "local":
        # Whatever its name says, this makes every process of Ray, on any system, take loopback as its address.
        variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        # Without a token, any user of this machine could run code in the cluster.
        variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    with patch.dict(os.environ, variables):
        import ray

        try:
            if address == "local":
                _start()
            else:
                _join(address)
            yield
        finally:
            ray.shutdown()


def _start() -> None:
    import ray
    from ray._private.node import Node

    # With the dashboard off, the API server's only task is usage statistics. It asks the metadata services of three
    # clouds where it runs even when those are off, and no option keeps it from starting. Finding a TPU asks one too.
    with patch.object(Node, "start_api_server"):
        try:
            ray.init("local", include_dashboard=False, resources={"TPU": 0}, **_QUIET)
        # Ray raises a bare Exception when a busy machine takes over 30 seconds.
        except Exception as error:
            raise SgtgeoError(f"--ray local: {first_line(error)}. Try again, or use --workers alone.") from None


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, **_QUIET)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise SgtgeoError(f"--ray {address}: {first_line(error)}. Give a cluster's HOST:PORT, auto or local.") from None
