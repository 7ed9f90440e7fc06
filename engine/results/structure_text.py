"""The sentences on conversations, threads, mass events and modes that the summary and the methods paragraph share."""

from tieframe.results.manifest import RunManifest
from tieframe.results.rich_text import format_count, format_duration


def format_node_kinds(manifest: RunManifest) -> str:
    """Return the number of nodes of each kind, such as "3 “user” nodes and 5 “item” nodes", or "" for one mode."""
    if manifest.two_mode is None:
        return ""
    phrases = []
    for role, count in (("source", manifest.two_mode.sources), ("target", manifest.two_mode.targets)):
        kind = role if manifest.anonymous or role not in manifest.columns else f"“{manifest.columns[role]}”"
        phrases.append(format_count(count, f"{kind} node"))
    return " and ".join(phrases)


def describe_structure(manifest: RunManifest, *, include_absent: bool = False) -> list[str]:
    """Return a sentence each on conversations, known threads and mass events, for those that the log has.

    With `include_absent`, a search that found no bursts or no mass event is stated too.
    """
    sentences = []
    conversation = manifest.conversation
    if conversation and conversation.snapshots > 1:
        duration = f" (about {format_duration(conversation.seconds)})" if conversation.seconds else ""
        sentences.append(f"The estimated conversation time is {conversation.snapshots:,} snapshots{duration}.")
    elif conversation and include_absent:
        sentences.append("The estimated conversation time is at most one snapshot.")
    if manifest.known_threads:
        sentences.append("Threads are known from the input.")
    mass_events = manifest.mass_events
    if mass_events and mass_events.interactions:
        sentences.append(
            f"Mass events, of up to {mass_events.largest:,} members, make "
            f"{format_count(mass_events.interactions, 'interaction')}. "
            "Their ties are kept, but pooled statistics come from the other events."
        )
    elif mass_events and include_absent:
        sentences.append("There is no mass event.")
    return sentences
