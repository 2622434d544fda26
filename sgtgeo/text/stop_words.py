"""Function words, which seldom stand inside a name."""

_ENGLISH = """
a about above across after again against all along already also although always am among an and another any are
around as at be because been before being below between both but by can cannot could did do does during each
either even every few for from further had has have having he hence her here hers him his how however if in
including into is it its itself just many may me might more moreover most much must my neither no nor not now
of often on once only onto or other others our over per same several shall she should since so some still such
than that the their them themselves then there thereby therefore these they this those though through throughout
thus to too toward towards under unless until upon us versus very via was we were what when where whereas
whether which while who whom whose why will with within without would yet you your
"""

_STOP_WORDS = {"en": frozenset(_ENGLISH.split())}


def stop_words(language: str) -> frozenset[str]:
    """The function words of a language such as ``en`` or ``en-US``, in lower case; none if it has no list."""
    return _STOP_WORDS.get(language.lower().replace("_", "-").partition("-")[0], frozenset())
