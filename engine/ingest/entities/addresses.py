"""Parsing of e-mail address lists, and patterns for addresses and subject prefixes."""

import re
from email import utils
from functools import lru_cache
from typing import Any

EMAIL_ADDRESS_PATTERN = r"[^\s@<>(),;:\"']['\w.!#$%&*+/=?^`{|}~\[\]-]*@[\w.-]+"
_REPLY_PREFIX = r"(?:re|fwd?|aw|wg|sv|vs|res|enc|rv|tr|antw|odp|回复|答复|转发)\s*(?:\[\d+\])?\s*[:\uff1a]"
REPLY_PREFIX_PATTERN = rf"(?i)^(?:\s*{_REPLY_PREFIX})+"
"""The reply and forward markers that mail clients prepend to a subject."""
SUBJECT_PREFIX_PATTERN = rf"(?i)^(?:\s*(?:{_REPLY_PREFIX}|\[[^\]]*\]))+"
"""Those markers, and the bracketed tags of mailing lists."""

_BARE_ADDRESSES = re.compile(r"[\w.+-]+@[\w.-]+(?:,\s*[\w.+-]+@[\w.-]+)*")
# By default, newer Python versions reject a whole header for one malformed address.
_NON_STRICT_KWARGS: dict[str, Any] = {"strict": False} if getattr(utils, "supports_strict_parsing", False) else {}


@lru_cache(maxsize=100_000)
def parse_address_header(header: str) -> list[tuple[str, str]]:
    """Return the distinct (name, address) pairs in a header such as To. A missing name is empty.

    >>> parse_address_header('Li, Bo <bo@x.org>; cy at x.org')
    [('Li, Bo', 'bo@x.org'), ('', 'cy@x.org')]
    """
    if _BARE_ADDRESSES.fullmatch(header):
        return [("", address) for address in dict.fromkeys(header.replace(",", " ").split())]
    # Pipermail obfuscates addresses as "ana at example.org (Ana)", and Outlook separates them with semicolons.
    header = re.sub(r"(^|[,;] )(\S+) at (\S+\.\S+)", r"\1\2@\3", " ".join(header.split()))
    mailboxes = []
    for segment in re.findall(r'(?:"[^"]*"|\([^()]*\)|[^;])+', header):
        # Outlook and git do not quote a name that has a comma or brackets.
        segment = re.sub(r'("[^"]*")|([^,<>@":]+,[^,<>@":]+|[^,<>@":]+\]\s*)(?=<)', _quote_match, segment)
        mailboxes += [(name, address) for name, address in _parse_address_list(segment.strip(", ")) if address]
    return list(dict.fromkeys(mailboxes))


def _parse_address_list(text: str) -> list[tuple[str, str]]:
    """Parse comma-separated mailboxes into (name, address) pairs.

    The standard parser accepts a name without an address, or brackets in an address (as in those of GitHub's bots),
    only in quotes, so those are quoted first.
    """
    text = re.sub(r'("[^"]*"|\([^()]*\))|(?:^|(?<=,))([^,<>@":()]+)(?=,|$)|([^\s<,]+\[\w+\])(?=@)', _quote_match, text)
    return [(name, address.replace('"', "")) for name, address in utils.getaddresses([text], **_NON_STRICT_KWARGS)]


def _quote_match(match: re.Match[str]) -> str:
    """Return group 1 unchanged if it matched, and otherwise the matched group in double quotes."""
    return match[1] or f'"{match[match.lastindex or 0].strip()}"'
