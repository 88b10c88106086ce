"""A value that only running would tell is marked inside its string, as a gap."""

from __future__ import annotations

import re

# No argument or variable can hold a NUL, so a string that does has a gap, named by the text between two of them.
GAP = "\0"
SPACE = "\xa0"  # Keeps a gap's name in one piece when words are split.


def unknown(source: str) -> str:
    return GAP + re.sub(r"\s+", SPACE, shown(source)) + GAP


def is_known(*texts: str) -> bool:
    return not any(GAP in text for text in texts)


def shown(text: str) -> str:
    """With each gap as the script spells it."""
    return text if is_known(text) else text.replace(GAP, "").replace(SPACE, " ")
