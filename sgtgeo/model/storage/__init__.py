"""The model folder: saving, loading, migration and the card."""
