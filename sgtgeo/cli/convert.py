"""``sgtgeo convert``."""

from sgtgeo.cli.options import check_output
from sgtgeo.cli.reading import Files, Out, Reader, To, with_reader_options
from sgtgeo.formats import write


@with_reader_options
def convert(files: Files, to: To = None, out: Out = None, *, reader: Reader) -> None:
    """Rewrite documents in another format."""
    check_output("--out", out, files)
    write(reader(files), out, format=to)
