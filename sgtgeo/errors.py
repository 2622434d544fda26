"""The error for mistakes that the user can mend."""


class SgtgeoError(ValueError):
    """Bad input, settings or model files. The message is one line: place, cause and way out.

    Example::

        try:
            documents = list(sgtgeo.read("train.conll"))
        except sgtgeo.SgtgeoError as error:
            print(error)
    """


def first_line(error: BaseException) -> str:
    """The gist of another library's exception, to quote inside a one-line message."""
    lines = str(error).strip().splitlines()
    return lines[0].strip().rstrip(".") if lines else type(error).__name__
