"""Bytes to text, a piece at a time: gzip, byte order marks and encodings."""

import codecs
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from sgtgeo.errors import SgtgeoError, first_line
from sgtgeo.formats.options import ReadOptions

_CHUNK_BYTES = 1 << 16
# Repetitive text of this size is harmless, however well it compresses.
_ANY_RATIO_BYTES = 32 << 20
_GZIP = b"\x1f\x8b"
# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    rb"PK\x03\x04": "a zip, Excel or Word file. Unpack it, or save it as CSV or plain text",
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file. Save it as CSV or plain text",
    rb"%PDF-\d": "a PDF. Extract its text first",
    rb"\{\\rtf1": "rich text (RTF). Save it as plain text",
    rb"PAR1\x15": "a Parquet file. Load it with pandas and pass the DataFrame to sgtgeo.read",
    rb"BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x1f\x8b": "compressed beyond one gzip. Unpack it first",
    rb"(?s).{257}ustar[\x00 ][\x000 ]": "a tar archive. Unpack it and give the folder",
}
_XML_ENCODING = re.compile(rb"<\?xml[^>]*encoding=[\"']((?i:iso-8859-(?:[1-9]|1[3-6])|windows-125[0-8]))[\"']")


def text_chunks(stream: BinaryIO, name: str, options: ReadOptions) -> Iterator[str]:
    """The stream's text without its byte order mark. Line ends stay as they are."""
    read = getattr(stream, "read1", stream.read)
    head, chunks = _peek(iter(lambda: read(_CHUNK_BYTES), b""))
    if head.startswith(_GZIP):
        head, chunks = _peek(_gunzip(chunks, name, options.max_compression_ratio))
    for signature, kind in _NOT_TEXT.items():
        if re.match(signature, head):
            raise SgtgeoError(f"{name}: this is {kind}.")
    texts = filter(None, _decode(chunks, name, _encoding(head, name, options.encoding)))
    yield next(texts, "").removeprefix("\ufeff")
    yield from texts


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = b""
    while len(head) < 512 and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head[:4096], chain([head], chunks)


def _gunzip(chunks: Iterator[bytes], name: str, max_ratio: int) -> Iterator[bytes]:
    inflater = zlib.decompressobj(wbits=31)
    packed = unpacked = 0
    held: list[bytes] = []
    for chunk in chunks:
        packed += len(chunk)
        while chunk := chunk.lstrip(b"\0") if inflater.eof else chunk:
            if inflater.eof:
                inflater = zlib.decompressobj(wbits=31)
            try:
                held.append(inflater.decompress(chunk, _CHUNK_BYTES))
            except zlib.error as error:
                raise SgtgeoError(f"{name}: damaged gzip data ({first_line(error)}). Copy it again.") from None
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            unpacked += len(held[-1])
            if unpacked > max(_ANY_RATIO_BYTES, max_ratio * (packed - len(chunk))):
                raise SgtgeoError(
                    f"{name}: unpacks to over {max_ratio} times its size, as a compression bomb does. "
                    "If it is sound, raise --max-compression-ratio."
                )
        # Suspect data is held back, so that a bomb is refused before any of it is parsed.
        if unpacked <= max_ratio * packed:
            yield from held
            held.clear()
    if not inflater.eof:
        raise SgtgeoError(f"{name}: the gzip data is cut short. Copy it again.")
    yield from held


def _encoding(head: bytes, name: str, given: str | None) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    if given:
        return given
    if declared := _XML_ENCODING.match(head):
        return declared[1].decode()
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) <= len(head) / 100:
        return "utf-16-be" if even > odd else "utf-16-le"
    if even + odd > 2 + len(head) / 50:
        raise SgtgeoError(f"{name}: this looks like binary data. If it is text, name its --encoding.")
    return "utf-8"


def _decode(chunks: Iterator[bytes], name: str, encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for chunk in chunks:
            text = decoder.decode(chunk)
            line += text.count("\n")
            yield text
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(encoding, "ignore").count("\n")
        raise SgtgeoError(
            f"{name}:{line}: the bytes here are not valid {encoding}. "
            "Name the file's encoding with --encoding (Windows and Excel often use cp1252)."
        ) from None
