"""One command that checks and measures everything on a GPU. docs/experiments.md describes it."""
