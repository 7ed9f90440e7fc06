"""The reader of e-mail headers in mbox files, Maildirs and other directories of messages."""

import mailbox
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC
from email.errors import MessageError
from email.header import decode_header, make_header
from email.message import Message
from email.parser import HeaderParser
from email.utils import parsedate_to_datetime
from itertools import takewhile
from pathlib import PurePath
from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext, build_frame
from tieframe.ingest.discovery import build_unique_path_names
from tieframe.ingest.entities.addresses import SUBJECT_PREFIX_PATTERN, parse_address_header
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.inference.mailing_lists import infer_list_posts
from tieframe.ingest.inference.text_encoding import detect_encoding, sample_legacy_words
from tieframe.ingest.reader import BaseReader
from tieframe.ingest.readers.parsing.text import DEFAULT_BLOCK_BYTES
from tieframe.ingest.side_outputs import FileEncoding, NodeLabels, SideOutputBuffer
from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.diagnostics import DiagnosticCode

_MESSAGES_PER_PROGRESS_REPORT = 1000
_MAILDIR_SUBDIRECTORIES = ("cur", "new", "tmp")
_COLUMN_MAPPING = ColumnMapping(source="from", target="to", blind_copies="bcc", time="date", text="subject")
_STRING_COLUMNS = ("file", "from", "name", "date", "subject", "message_id", "parent_id", "root_id", "list")
_SCHEMA = {
    **dict.fromkeys(_STRING_COLUMNS, pl.String),
    **dict.fromkeys(("to", "bcc"), pl.List(pl.String)),
    "number": pl.Int64,
}


def _is_mbox(file: SourceFile) -> bool:
    """Return whether `file` starts with an mbox "From " line followed by a header."""
    return re.match(r"\s*From [^\n]*\n(?:[\w-]+:|>From )", read_head_text(file)) is not None


def _resolve_thread_ids(messages: pl.DataFrame) -> pl.Series:
    """Return the id of the first message of each message's thread, which need not be in `messages`.

    `root_id` is only the earliest ancestor that a message names, so chains of them are followed by pointer jumping.
    """
    links = messages.select("message_id", "root_id").drop_nulls()
    for _ in range(links.height.bit_length()):
        root_ids = links["root_id"].replace(links["message_id"], links["root_id"])
        if root_ids.equals(links["root_id"]):
            break
        links = links.with_columns(root_ids)
    earliest_ids = messages["root_id"].fill_null(messages["message_id"])
    return earliest_ids.replace(links["message_id"], links["root_id"]) if links.height else earliest_ids


def _get_mailbox_directory(file: SourceFile) -> PurePath:
    """Return the directory of `file`, or its Maildir if that directory is cur, new or tmp."""
    directory = file.logical_path.parent
    return directory.parent if directory.name in _MAILDIR_SUBDIRECTORIES else directory


def _iter_messages(
    file: SourceFile, mailbox_name: str, context: ReadContext, side_outputs: SideOutputBuffer
) -> Iterator[tuple[Any, ...]]:
    """Yield the values of `_SCHEMA` for each message. Those in a directory have `mailbox_name` as their `file`."""
    if _is_mbox(file):
        with file.materialize_file(context.limits) as path, closing(mailbox.mbox(path, create=False)) as mbox:
            for message_number, key in enumerate(mbox.iterkeys(), 1):
                if message_number % _MESSAGES_PER_PROGRESS_REPORT == 1:
                    file.report_progress(message_number, len(mbox))
                lines: Iterator[bytes] = iter(mbox.get_file(key).readline, b"")
                header_lines = list(takewhile(bytes.strip, lines))
                headers = b"".join(header_lines)
                yield _parse_message(headers, file.name, message_number, context, side_outputs)
    elif file.logical_path.parent.name == "tmp" and file.container_path:
        location = str(file.logical_path.relative_to(file.container_path))
        side_outputs.diagnostics.record_rejected_rows(DiagnosticCode.UNDELIVERED_MESSAGE, 1, location)
    else:
        headers = re.split(rb"\r?\n\r?\n", b"".join(file.iter_chunks(DEFAULT_BLOCK_BYTES)), maxsplit=1)[0]
        yield _parse_message(headers, mailbox_name if file.container_path else file.name, 1, context, side_outputs)


def _parse_message(
    headers: bytes, file_name: str, message_number: int, context: ReadContext, side_outputs: SideOutputBuffer
) -> tuple[Any, ...]:
    """Return the values of `_SCHEMA` for one message. An invalid date is None."""
    # Each message has its own encoding. The file's reported encoding is its first legacy one, if it has any.
    is_ascii = headers.isascii()
    encoding = context.options.encoding
    if not encoding:
        encoding = "utf-8" if is_ascii else detect_encoding(headers + b"\n")
    text = headers.decode(encoding, errors="replace")
    if message_number == 1 or not is_ascii:
        side_outputs.append(FileEncoding(file_name, encoding, is_ascii, sample_legacy_words(text, encoding)))
    message = HeaderParser().parsestr(text)
    sender_name, sender_address = _resolve_sender(message, context)
    date = None
    with suppress(ValueError, OverflowError):
        date_header = message.get("Date", "")
        sent_at = parsedate_to_datetime(date_header)
        # By RFC 5322, -0000 is UTC from a sender whose zone is unknown. Python returns it without a zone.
        date = (sent_at.replace(tzinfo=UTC) if "-0000" in date_header else sent_at).isoformat()
    reference_ids = _parse_message_ids(message, "References")
    parent_ids = _parse_message_ids(message, "In-Reply-To")[:1] or reference_ids[-1:]
    mailing_list = message.get("List-Id") or message.get("List-Post") or message.get("Mailing-List")
    return (
        file_name,
        sender_address,
        sender_name,
        date,
        _decode_header_value(message.get("Subject")),
        next(iter(_parse_message_ids(message, "Message-ID")), None),
        next(iter(parent_ids), None),
        next(iter(reference_ids or parent_ids), None),
        _decode_header_value(mailing_list),
        [recipient for _, recipient in _parse_address_headers(message, "To", "Cc")],
        [recipient for _, recipient in _parse_address_headers(message, "Bcc")],
        message_number,
    )


def _resolve_sender(message: Message, context: ReadContext) -> tuple[str | None, str | None]:
    """Return the display name and the address of the author of `message`.

    A mailing list may rewrite From to "Ana via Moss" with its own address, and store the author's address in another
    header. If no header has it, the author's name is used as the address.
    """
    name, address = next(iter(_parse_address_headers(message, "From")), (None, None))
    name = _decode_header_value(name)
    list_headers = " ".join(str(message.get(header, "")) for header in ("List-Post", "List-Id", "To", "Cc")).lower()
    via_match = re.fullmatch(r"'?(.+?)'? \(?via .+", name or "")
    is_list_address = address and (
        address in list_headers or address.replace("@", ".") in list_headers or "To" not in message
    )
    if not (via_match and is_list_address) or context.options.names == "exact":
        return name, address
    author_name = via_match[1]
    candidates = _parse_address_headers(message, "X-Original-From", "X-Original-Sender", "X-MailFrom", "Reply-To")
    for cc_name, cc_address in _parse_address_headers(message, "Cc"):
        if _decode_header_value(cc_name) == author_name:
            candidates.append((cc_name, cc_address))
    return author_name, next((candidate for _, candidate in candidates if candidate != address), author_name)


def _parse_message_ids(message: Message, header: str) -> list[str]:
    """Return the ids in angle brackets in `header`, or its unbracketed ids if there are none."""
    value = message.get(header, "")
    unbracketed_ids = [word for word in value.split() if "@" in word or word == value.strip()]
    return re.findall(r"<([^<>\s]+)>", value) or unbracketed_ids


def _parse_address_headers(message: Message, *headers: str) -> list[tuple[str, str]]:
    """Return the (display name, lowercase address) pairs of all occurrences of `headers`."""
    values = (value for header in headers for value in message.get_all(header, []))
    return [(name, address.lower()) for value in values for name, address in parse_address_header(value)]


def _decode_header_value(value: str | None) -> str | None:
    """Return `value` with RFC 2047 encoded words decoded and whitespace normalized, or None if it is empty."""
    with suppress(LookupError, ValueError, MessageError):
        value = value and str(make_header(decode_header(value)))
    return " ".join(value.split()).encode(errors="replace").decode() if value else None


class MailReader(BaseReader):
    """The reader of mailboxes and message files."""

    def __init__(self, name: str, *, is_list: bool | None = None) -> None:
        """Treat messages as posts to a mailing list if `is_list`, which is inferred if None."""
        self.name = name
        self._is_list = is_list

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        if self._is_list is not None:
            return False  # Only --format selects this reader.
        headers = re.split(r"\r?\n\r?\n", read_head_text(file), maxsplit=1)[0]
        return _is_mbox(file) or bool(re.match(r"[\w-]+:", headers) and re.search(r"(?im)^from:", headers))

    @override
    def iter_batches(
        self, files: Sequence[SourceFile], context: ReadContext, side_outputs: SideOutputBuffer
    ) -> Iterator[Batch]:
        """Yield the rows of `files` in batches, and append any diagnostics and labels to `side_outputs`."""
        mailbox_names = build_unique_path_names([_get_mailbox_directory(file) for file in files])
        records = [
            record
            for file, mailbox_name in zip(files, mailbox_names, strict=True)
            for record in _iter_messages(file, mailbox_name, context, side_outputs)
        ]
        if not records:
            return
        columns = zip(*records, strict=True)
        messages = build_frame(dict(zip(_SCHEMA, columns, strict=True)), _SCHEMA)
        is_duplicate = messages["message_id"].is_not_null() & ~messages["message_id"].is_first_distinct()
        side_outputs.diagnostics.record_rejected_mask(
            DiagnosticCode.DUPLICATE_MESSAGE,
            is_duplicate.to_numpy(),
            lambda index: f"{messages['file'][index]}, message {messages['number'][index]}",
        )
        messages = messages.filter(~is_duplicate)
        side_outputs.append(NodeLabels(messages.select(id="from", label="name")))
        messages = self._resolve_recipients(messages, side_outputs).with_columns(thread=_resolve_thread_ids(messages))
        messages = messages.with_columns(pl.col("subject").str.replace(SUBJECT_PREFIX_PATTERN, ""))
        for (file_name,), file_messages in messages.group_by("file", maintain_order=True):
            events = file_messages.select("from", "to", "bcc", "date", "subject", "list", "message_id", "thread")
            yield Batch(events, str(file_name), file_messages["number"], "message", _COLUMN_MAPPING)

    def _resolve_recipients(self, messages: pl.DataFrame, side_outputs: SideOutputBuffer) -> pl.DataFrame:
        """Replace the recipients of each mailing list post by the sender of the message that it replies to, if any."""
        senders = messages.select(parent_id="message_id", parent_sender="from").drop_nulls("parent_id")
        messages = messages.join(senders, on="parent_id", how="left", maintain_order="left")
        is_post, mailing_lists = infer_list_posts(messages, self._is_list)
        side_outputs.append(mailing_lists)
        parent_count = pl.col("parent_id").is_not_null().cast(pl.Int64)
        post_recipients = pl.concat_list("parent_sender").list.head(parent_count)
        return messages.with_columns(
            to=pl.when(is_post).then(post_recipients).otherwise("to"),
            bcc=pl.col("bcc").list.head(pl.when(is_post).then(0).otherwise(pl.col("bcc").list.len())),
        )
