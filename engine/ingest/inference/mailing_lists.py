"""Inference of which messages are posts to a mailing list."""

import polars as pl

from tieframe.model.input_schema import MailingLists

# A recipient that never sends is inferred to be a mailing list if it receives this fraction of all messages,
_MIN_LIST_RECIPIENT_FRACTION = 0.9
# and this fraction of all messages are replies to another sender.
_MIN_LIST_REPLY_FRACTION = 0.2


def infer_list_posts(messages: pl.DataFrame, is_list: bool | None) -> tuple[pl.Series, MailingLists]:
    """Return whether each message is a post, and the record of that inference.

    A post has a list header, has no recipient (as in Pipermail archives), or is sent to an inferred list address.

    Args:
        messages: `from`, `to`, `bcc`, `list` and the `parent_sender` of the message that each replies to.
        is_list: The answer for all messages, if --format gives it.
    """
    if is_list is not None:
        return pl.repeat(is_list, messages.height, eager=True), MailingLists(messages.height if is_list else 0)
    is_post = messages["list"].is_not_null() | (messages["to"].list.len() + messages["bcc"].list.len() == 0)
    address = _infer_list_address(messages)
    if address is not None:
        is_post |= messages["to"].list.contains(pl.lit(address))
    return is_post, MailingLists(int(is_post.sum()), address)


def _infer_list_address(messages: pl.DataFrame) -> str | None:
    """Return the address that never sends and receives nearly every message, if the senders reply to each other."""
    top_recipient = messages["to"].explode().drop_nulls().mode().sort().first()
    if top_recipient is None or top_recipient in messages["from"]:
        return None
    received_count = messages["to"].list.contains(pl.lit(top_recipient)).sum()
    reply_count = (messages["parent_sender"] != messages["from"]).sum()
    is_list_address = (
        received_count >= _MIN_LIST_RECIPIENT_FRACTION * messages.height
        and reply_count >= _MIN_LIST_REPLY_FRACTION * messages.height
    )
    return str(top_recipient) if is_list_address else None
