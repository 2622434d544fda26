"""What ``predict`` or ``redact`` is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from sgtgeo.entities.redaction import Redactor
from sgtgeo.errors import SgtgeoError
from sgtgeo.formats.plumbing.output import destination, is_stream
from sgtgeo.serving.jobs.source import Source
from sgtgeo.serving.spec import ModelSpec


@dataclass(frozen=True, kw_only=True)
class Job:
    """The flags of ``predict``. ``workers`` is ``None`` where the user left the choice."""

    model: ModelSpec
    source: Source
    out: Path | None
    to: str | None = None
    workers: int | None = None
    resume: bool = False
    overwrite: bool = False
    redactor: Redactor | None = None

    @property
    def is_resumable(self) -> bool:
        """Whether the input can be read twice, and the output written twice."""
        out = destination(self.out)
        return out is not None and not is_stream(out) and self.source.can_be_read_again

    def check_resumable(self, flag: str) -> None:
        if not self.is_resumable:
            raise SgtgeoError(f"{flag} can't work on a pipe or a terminal. Read from files, and name one with --out.")


def batch_characters(on_gpu: bool) -> int:
    """Some seconds of work, which is what a kill loses. A GPU's helper processes start anew for each batch."""
    return 8_000_000 if on_gpu else 100_000
