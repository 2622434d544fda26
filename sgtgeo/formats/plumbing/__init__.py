"""Finding files, turning bytes into text, writing whole or not at all, and counting what was left out."""
