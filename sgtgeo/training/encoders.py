"""Which encoder a training takes where none is named."""

from sgtgeo.settings import Settings, usual_encoder
from sgtgeo.training.corpus import Corpus

Encoder = tuple[str, str] | None
"""Its name and why it is taken, or ``None`` for that of the settings."""


def encoder_options(asked: Settings, corpus: Corpus, device_type: str, *, has_teacher: bool = False) -> list[Encoder]:
    """The most accurate first. The last is taken whatever it costs."""
    small, base = usual_encoder(asked, "cpu"), usual_encoder(asked, "cuda")
    if not (small and base) or small == base:
        return [small]
    if has_teacher:
        return [(small[0], f"a student is to be small, and the setting language is {asked.language}")]
    if device_type != "cpu":
        return [base]
    if not (corpus.has_few_labels and corpus.marked_types):
        return [small]
    return [(base[0], f"it learns more from few labels. --encoder {small[0]} trains and tags much faster"), small]


def teacher_settings(asked: Settings) -> Settings:
    """What is asked of a self-training's first model. That of a fast model need not be fast itself."""
    if asked.preset != "fast":
        return asked
    of_preset = Settings(preset="fast").model_dump(exclude_unset=True)
    given = asked.model_dump(exclude_unset=True)
    return Settings(**{name: value for name, value in given.items() if (name, value) not in of_preset.items()})
