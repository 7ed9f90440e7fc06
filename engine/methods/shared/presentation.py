"""Colours, headings and view kinds that the presenters of several methods share."""

from tieframe.methods.shared.categories import CLASSES, ROLES
from tieframe.results import palette
from tieframe.results.rich_text import format_count

ROLE_COLORS = dict(zip(ROLES, (palette.BLUE, palette.VERMILION, palette.GREY), strict=True))
CLASS_COLORS = dict(zip(CLASSES, (palette.BLUE, palette.VERMILION, palette.GREEN, palette.GREY), strict=True))

TIES_SUBJECT = "ties"
"""The subject of `strength` and `ties`, so that significance is always stated before RECAST's class."""

# The report groups the sections that answer one question.
DENOISING_QUESTION = "Does filtering the ties help?"

COMMUNITY_VIEW = "community"
"""The kind of the report's view of a static community."""
GROUP_VIEW = "group"
"""The kind of the report's view of a group of `--by`."""

UNTESTED_TIE_REASON = "it exists only through mass events"


def describe_untested_ties(tie_count: int) -> str:
    """Return the sentence on `tie_count` ties that exist only through mass events, or "" if there are none."""
    if not tie_count:
        return ""
    subject = format_count(tie_count, "tie exists", "ties exist")
    return f"Another {subject} only through mass events, and {'was' if tie_count == 1 else 'were'} not tested."
