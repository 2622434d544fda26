"""Models on the Hugging Face Hub, named ``ID`` or ``ID@REVISION``. The cache is asked before the network."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, model_info, snapshot_download


def split_name(name: str) -> tuple[str, str | None]:
    """The repository, and the branch, tag or commit that is pinned, if any."""
    repository, _, revision = name.partition("@")
    return repository, revision or None


def cached(name: str, patterns: Sequence[str] = ()) -> Path | None:
    """The cached folder, unless it is known to lack a file that matches ``patterns``."""
    repository, revision = split_name(name)
    with suppress(OSError, ValueError):
        return Path(
            snapshot_download(repository, revision=revision, allow_patterns=list(patterns), local_files_only=True)
        )
    return None


def to_fetch(name: str) -> tuple[str, str | None]:
    """The repository and revision. A cached commit is kept, so that files fetched at different times fit together.

    Raises:
        ConnectionError: The Hub does not offer it. It is asked once, where a download would retry for minutes.
    """
    (repository, revision), folder = split_name(name), cached(name)
    revision = folder.name if folder else revision
    try:
        model_info(repository, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    # The hub client raises its HTTP library's errors as well as its own.
    except Exception as error:
        cause = str(error).strip() or repr(error)
        raise ConnectionError(
            f"it is neither a folder nor whole in the Hugging Face cache, and the Hub gave: {cause}"
        ) from None
    return repository, revision
