"""A scorer and a refiner as one model, with its loss, decoding and files."""
