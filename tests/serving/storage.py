"""A real S3 server on loopback: SeaweedFS, if its program ``weed`` is on the path."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from sgtgeo.formats.plumbing.buckets import Url
from tests.serving.client import wait_until

_KEY, _SECRET = "made-up-key", "made-up-secret"


def upload(folder, key):
    """Copy a folder into the bucket. Returns its URL."""
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        Url("s3://corpus", key, path.relative_to(folder)).upload(path)
    return f"s3://corpus/{key}"


@contextmanager
def s3_server(folder):
    """A client of it, with a bucket ``corpus``. Meanwhile the environment sends every client there and nowhere else."""
    from pyarrow.fs import AwsStandardS3RetryStrategy, S3FileSystem

    with ExitStack() as stack:
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}
    user = {"name": "user", "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    flags = ports | {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false", "s3.port.iceberg": 0}
    flags |= {"dir": ".", "s3.config": "users.json", "s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"}
    flags |= {"master.peers": "none", "master.volumeSizeLimitMB": 64, "volume.max": 30, "volume.minFreeSpace": 0}
    endpoint, region = f"http://127.0.0.1:{ports['s3.port']}", "us-east-1"
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": region,
        "AWS_ACCESS_KEY_ID": _KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET,
        "AWS_SESSION_TOKEN": "",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(folder / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
        "NO_PROXY": "127.0.0.1",
        # One volume at a time. A new server waits 15 seconds before its second, which a copy needs.
        "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1",
    }
    line = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
    with (
        patch.dict(os.environ, variables),
        (folder / "log").open("w") as log,
        subprocess.Popen(line, cwd=folder, stdout=log, stderr=log) as server,
    ):
        options = {"allow_bucket_creation": True, "retry_strategy": AwsStandardS3RetryStrategy(1)}
        store = S3FileSystem(endpoint_override=endpoint, region=region, access_key=_KEY, secret_key=_SECRET, **options)

        def is_ready():
            assert server.poll() is None, (folder / "log").read_text()
            with suppress(OSError):
                store.create_dir("corpus")
                with store.open_output_stream("corpus/ready") as stream:
                    stream.write(b"yes")
                store.copy_file("corpus/ready", "corpus/copy")
                return True
            return False

        try:
            wait_until(is_ready)
            yield store
        finally:
            server.kill()
