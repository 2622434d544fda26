"""What the user can tell the readers, and what they tell the user of bad input."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sgtgeo.errors import SgtgeoError

# Repetitive text of this size is harmless, however well it compresses.
ANY_RATIO_BYTES = 32 << 20


class BadInput(SgtgeoError):
    """A fault in a file. ``line`` is a row for a table that is not text, and ``None`` for the file as a whole."""

    file: str
    line: int | None


def located(file: str, line: int | None, message: str) -> BadInput:
    error = BadInput(f"{file}: {message}" if line is None else f"{file}:{line}: {message}")
    error.file, error.line = file, line
    return error


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword arguments of ``read``, checked."""

    format: str | None = None
    encoding: str | None = None
    text_column: str | None = None
    id_column: str | None = None
    tag_columns: Sequence[int | str] = ()
    tag_names: Sequence[str] = ()
    sentences_per_document: int = 10
    skip_bad_mentions: bool = False
    on_bad_record: Callable[[BadInput], object] | None = None
    rename_types: Mapping[str, str | None] | None = None
    empty_documents: str | None = None
    checked: bool = False
    text_only: bool = False
    max_document_chars: int = 100_000_000
    max_compression_ratio: int = 200
    max_json_depth: int = 100

    def __post_init__(self) -> None:
        object.__setattr__(self, "format", self.format and self.format.lower().replace("_", "-"))
        columns = [int(c) if isinstance(c, str) and c.isdecimal() else c for c in self.tag_columns or ()]
        object.__setattr__(self, "tag_columns", columns)
        for name in ("sentences_per_document", "max_document_chars", "max_compression_ratio", "max_json_depth"):
            if getattr(self, name) < 1:
                raise SgtgeoError(f"--{name.replace('_', '-')} must be at least 1, not {getattr(self, name)}.")
        for name in ("text_column", "id_column"):
            if not isinstance(column := getattr(self, name), str | None):
                raise SgtgeoError(f"{name} names one column, not {column!r}. Join the columns first.")
        if not isinstance(self.rename_types, Mapping | None):
            raise SgtgeoError(
                f"rename_types maps old types to new ones, as in {{'GPE': 'LOC'}}: {self.rename_types!r}."
            )
        if self.empty_documents not in (None, "labelled", "unlabelled"):
            raise SgtgeoError(f"--empty-documents is labelled or unlabelled, not {self.empty_documents!r}.")
        if any(isinstance(column, int) and column < 2 for column in self.tag_columns):
            raise SgtgeoError("--tag-column counts from 1 and the tokens come first, so it must be at least 2.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise SgtgeoError(
                f"unknown encoding {self.encoding!r}. Give --encoding a name such as utf-8, utf-16 or cp1252."
            ) from None

    def unpacked_limit(self, packed_bytes: int) -> int:
        return max(ANY_RATIO_BYTES, self.max_compression_ratio * packed_bytes)

    def too_packed(self, file: str) -> BadInput:
        cause = f"unpacks to over {self.max_compression_ratio} times its size, as a compression bomb does"
        return located(file, None, f"{cause}. If it is sound, raise --max-compression-ratio.")

    def skip(self, error: BadInput) -> None:
        """Raise the error, unless the caller takes bad records."""
        if self.on_bad_record is None:
            raise error
        try:
            self.on_bad_record(error)
        except BadInput as again:
            # As it is, the reader of the whole file would take it for another bad record.
            raise SgtgeoError(str(again)) from None
