"""The noun by which text refers to nodes: "person", or "node" in a two-mode network, where some nodes are items."""

import re
from dataclasses import dataclass

from tieframe.results.manifest import RunManifest
from tieframe.results.rich_text import format_count

_TWO_MODE_PHRASES = {
    "people's": "nodes'",
    "people who": "nodes that",
    "people": "nodes",
    "person who": "node that",
    "person": "node",
    "someone who": "a node that",
    "someone": "a node",
    "everyone else": "all other nodes",
    "everyone": "all nodes",
    "nobody": "no node",
}
"""The replacement of each phrase that refers to people. A phrase precedes its prefixes, as the first match is used."""
_PHRASE_PATTERN = re.compile(rf"\b(?:{'|'.join(_TWO_MODE_PHRASES)})\b", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class NodeNoun:
    """Adapts text that is written for a network of people to the network of a run."""

    is_two_mode: bool

    @staticmethod
    def from_manifest(manifest: RunManifest) -> "NodeNoun":
        """Return the noun for the network that `manifest` describes."""
        return NodeNoun(is_two_mode=manifest.two_mode is not None)

    def adapt_text(self, text: str) -> str:
        """Return `text`, with "nodes" for "people" and so on if the network is two-mode.

        `text` must not contain user data, such as names or attributes. Adapt a template before it is filled.

        >>> NodeNoun(is_two_mode=True).adapt_text("People who met a person's partners")
        "Nodes that met a node's partners"
        """
        return _PHRASE_PATTERN.sub(_replace_phrase, text) if self.is_two_mode else text

    def format_count(self, count: int) -> str:
        """Return a count with the noun, for example "12 people" or "1 node"."""
        return self.adapt_text(format_count(count, "person", "people"))


def _replace_phrase(match: re.Match[str]) -> str:
    """Return the two-mode equivalent of the matched phrase, capitalized if the phrase is."""
    replacement = _TWO_MODE_PHRASES[match[0].lower()]
    return replacement.capitalize() if match[0][0].isupper() else replacement
