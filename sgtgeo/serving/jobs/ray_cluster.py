"""Connecting to Ray, or starting one that keeps to this machine."""

import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from sgtgeo.errors import SgtgeoError, first_line


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A connection to the cluster at ``address``. ``local`` starts one, and stops it afterwards."""
    if address == "local" and "ray" in sys.modules:
        raise SgtgeoError("--ray local must be the first to import Ray, to keep it on loopback. Use a new process.")
    # At its usual level, Ray's core prints an error about the way in which Ray Data starts any actor.
    log_level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    variables = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_BACKEND_LOG_LEVEL": log_level}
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
        ray.init(
            "local", include_dashboard=False, resources={"TPU": 0}, log_to_driver=False, logging_level=logging.ERROR
        )


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise SgtgeoError(f"--ray {address}: {first_line(error)}. Give a cluster's HOST:PORT, auto or local.") from None
