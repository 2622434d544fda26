"""How much the server takes. This needs no extra."""

from dataclasses import dataclass, fields

from sgtgeo.errors import SgtgeoError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The flags of these names. docs/serving.md says what each one does."""

    max_request_bytes: int = 16_000_000
    max_documents: int = 10_000
    max_waiting_bytes: int = 32_000_000
    max_upload_seconds: float = 60

    def __post_init__(self) -> None:
        for field in fields(self):
            if not (value := getattr(self, field.name)) > 0:
                raise SgtgeoError(f"--{field.name.replace('_', '-')} must be above 0, not {value}.")
