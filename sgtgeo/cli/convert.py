"""``sgtgeo convert``."""

from sgtgeo.cli.reading import Files, Reader, with_reader_options
from sgtgeo.cli.writing import Out, Overwrite, To, check_documents_output
from sgtgeo.formats import write


@with_reader_options
def convert(files: Files, to: To = None, out: Out = None, overwrite: Overwrite = False, *, reader: Reader) -> None:
    """Rewrite documents in another format."""
    documents = reader(files)
    check_documents_output(out, to, files, overwrite=overwrite)
    write(documents, out, format=to, replace_folder=overwrite)
