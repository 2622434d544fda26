"""Which documents count: labelled or not, repeated texts, and offsets that do not fit."""
