"""The encoder and the span layers as one model, with its loss, decoding and files."""
