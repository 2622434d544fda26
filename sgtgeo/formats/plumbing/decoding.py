"""Bytes to text, a piece at a time."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

import webencodings

from sgtgeo.errors import first_line
from sgtgeo.formats.options import ANY_RATIO_BYTES, ReadOptions, located

INVALID = "\udcff"
"""Stands for bytes that are not valid in the encoding, so that a reader can skip just the record that has them."""
codecs.register_error("sgtgeo", lambda error: (INVALID, getattr(error, "end", 0)))

GZIP = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 16
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip, Excel or Word file. Unpack it, or save it as CSV or plain text",
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file. Save it as CSV or plain text",
    rb"%PDF-\d": "a PDF. Extract its text first",
    rb"\{\\rtf1": "rich text (RTF). Save it as plain text",
    rb"BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x8b|PAR1\x15": "not text, but compressed. Unpack it first",
    rb"(?s).{257}ustar[\x00 ][\x000 ]": "a tar archive. Unpack it and give the folder",
}


def text_chunks(stream: BufferedReader, name: str, options: ReadOptions) -> Iterator[str]:
    """The stream's text without its byte order mark. Line ends stay as they are."""
    is_packed = stream.peek(2).startswith(GZIP)
    chunks = _gunzip(stream, name, options) if is_packed else iter(lambda: stream.read1(_CHUNK_BYTES), b"")
    encoding, codec = options.encoding or "utf-8", codecs.lookup(options.encoding or "utf-8")
    decoder: Any = webencodings.IncrementalDecoder(webencodings.Encoding(encoding, codec), "sgtgeo")
    if codec.name.startswith("utf-32"):
        # webencodings would take its mark for that of UTF-16.
        decoder = codec.incrementaldecoder("sgtgeo")
    try:
        for index, chunk in enumerate(chunks):
            for signature, kind in () if index else _NOT_TEXT.items():
                if re.match(signature, chunk):
                    raise located(name, None, f"this is {kind}.")
            yield decoder.decode(chunk).removeprefix("" if index else "\ufeff")
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise located(name, None, f"this is not {encoding} ({first_line(error)}). Check --encoding.") from None


class _Counted:
    """A pipe can't tell how much of it has been read."""

    def __init__(self, stream: BufferedReader) -> None:
        self._stream, self.count = stream, 0

    def read(self, size: int) -> bytes:
        data = self._stream.read(size)
        self.count += len(data)
        return data


def _gunzip(stream: BufferedReader, name: str, options: ReadOptions) -> Iterator[bytes]:
    packed, unpacked = _Counted(stream), 0
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as file:  # type: ignore[call-overload]
            # In blocks this large, so that a bomb is refused before any of it is parsed.
            while block := file.read(ANY_RATIO_BYTES + 1):
                unpacked += len(block)
                if unpacked > options.unpacked_limit(packed.count):
                    raise options.too_packed(name)
                yield from (block[at : at + _CHUNK_BYTES] for at in range(0, len(block), _CHUNK_BYTES))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise located(name, None, f"gzip data is damaged or cut short ({first_line(error)}). Copy it again.") from None
