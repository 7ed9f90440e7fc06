"""The reader of Stack Exchange dumps.

An answer or a comment is an event from its author to the owner of its parent post. A question is a one-member event.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import polars as pl
from typing_extensions import override

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Batch, ReadContext, iter_record_batches
from tieframe.ingest.discovery import build_unique_path_names
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.format import detect_root_tag
from tieframe.ingest.reader import BaseReader
from tieframe.ingest.readers.parsing.xml import iter_xml_records
from tieframe.ingest.side_outputs import BotId, NodeLabels, SideOutputBuffer
from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.runtime.chunked_table import SpillBuffer

_COLUMN_MAPPING = ColumnMapping(members="users", has_sender="has_sender", time="date", text="text")
_POST_ATTRIBUTES = ("Id", "PostTypeId", "ParentId", "OwnerUserId", "CreationDate", "Score", "Title", "Body", "Tags")
_COMMENT_ATTRIBUTES = ("Id", "PostId", "UserId", "CreationDate", "Score", "Text")
_INTEGER_ATTRIBUTES = ("Id", "PostId", "ParentId", "PostTypeId", "Score")
# Values of PostTypeId.
_QUESTION_TYPE = 1
_ANSWER_TYPE = 2
# The id of the Community bot on every site.
_BOT_USER_ID = -1
# Posts that wait for the index spill to disk above this size.
_MAX_DEFERRED_BYTES = 100_000_000

_HTML_MARKUP_PATTERN = r"(?s)<pre\b.*?</pre>|<code\b.*?</code>|<[^>]*>|&#?\w+;|https?://[^\s<]+"
_MARKDOWN_MARKUP_PATTERN = r"`[^`]*`|https?://[^\s)]+|@[^\s,:]+|&#?\w+;"


def _iter_row_frames(
    file: SourceFile, attributes: tuple[str, ...], context: ReadContext, side_outputs: SideOutputBuffer
) -> Iterator[pl.DataFrame]:
    """Yield frames with the `attributes` and `line` of each <row>, or raise `InputError` for an invalid integer."""
    elements = iter_xml_records(file, context, side_outputs, "row")
    records = ((element.sourceline, *map(element.get, attributes)) for element in elements)
    integer_attributes = [name for name in _INTEGER_ATTRIBUTES if name in attributes]
    for batch in iter_record_batches(records, dict.fromkeys(attributes, pl.String), file.name, ColumnMapping()):
        frame = batch.rows.with_columns(line=batch.row_numbers)
        for name in integer_attributes:
            integers = frame[name].cast(pl.Int64, strict=False)
            invalid_rows = frame.filter(integers.is_null() & frame[name].is_not_null())
            if invalid_rows.height:
                raise InputError(
                    f"{file.name}, line {invalid_rows['line'][0]}: {name} {quote_value(invalid_rows[name][0])} "
                    "is not an integer. Correct the value."
                )
            frame = frame.with_columns(integers)
        yield frame


@dataclass(frozen=True)
class _SiteReader:
    """The reader of one site's dump."""

    name: str
    id_prefix: str
    """Distinguishes equal user ids of different sites. Empty if only one site is read."""
    context: ReadContext
    side_outputs: SideOutputBuffer

    def read_dump(self, dump: dict[str, SourceFile]) -> Iterator[Batch]:
        """Yield the posts and then the comments of `dump`, which maps lowercase root tags to files."""
        self.side_outputs.append(BotId(f"{self.id_prefix}{_BOT_USER_ID}"))
        # An answer may precede its question, so posts are deferred until all owners are indexed.
        deferred_posts = SpillBuffer(self.context.limits, max_buffered_bytes=_MAX_DEFERRED_BYTES)
        post_index = self._index_posts(dump["posts"], deferred_posts)
        if post_index is None:
            return
        # An answer inherits the tags of its question.
        post_index = post_index.with_columns(
            pl.coalesce("Tags", _lookup_posts(post_index, post_index["ParentId"])["Tags"])
        )
        for posts in deferred_posts.drain_chunks():
            is_question = pl.col("PostTypeId") == _QUESTION_TYPE
            kind = pl.when(is_question).then(pl.lit("question")).otherwise(pl.lit("answer"))
            parents = _lookup_posts(post_index, posts["ParentId"])
            posts = posts.with_columns(kind=kind, UserId="OwnerUserId", Tags=pl.coalesce("Tags", parents["Tags"]))
            yield self._build_batch(posts, parents, dump["posts"])
        if "comments" in dump:
            yield from self._iter_comment_batches(dump["comments"], post_index)
        if "users" in dump:
            for users in _iter_row_frames(dump["users"], ("Id", "DisplayName"), self.context, self.side_outputs):
                labels = users.select(id=self.id_prefix + pl.col("Id").cast(pl.String), label="DisplayName")
                self.side_outputs.append(NodeLabels(labels))

    def _index_posts(self, file: SourceFile, deferred_posts: SpillBuffer) -> pl.DataFrame | None:
        """Append the questions and answers of `file` to `deferred_posts`, and return their index.

        Returns:
            The `Id`, `PostTypeId`, `ParentId`, `OwnerUserId` and `Tags` of each post, sorted by `Id`, or None if the
            file has no rows.
        """
        index_chunks = []
        for posts in _iter_row_frames(file, _POST_ATTRIBUTES, self.context, self.side_outputs):
            is_post = posts["PostTypeId"].is_in([_QUESTION_TYPE, _ANSWER_TYPE]).fill_null(False)
            self.side_outputs.diagnostics.record_rejected_mask(
                DiagnosticCode.NOT_A_POST,
                ~is_post.to_numpy(),
                lambda index, lines=posts["line"]: f"{self.name}/{file.logical_path.name}, line {lines[index]}",  # type: ignore[misc]
            )
            body = pl.col("Body").str.replace_all(_HTML_MARKUP_PATTERN, " ")
            posts = posts.filter(is_post).with_columns(
                Text=pl.concat_str("Title", body, separator=" ", ignore_nulls=True)
            )
            index_chunks.append(posts.select("Id", "PostTypeId", "ParentId", "OwnerUserId", "Tags"))
            deferred_posts.append(posts.drop("Title", "Body"))
        if not index_chunks:
            return None
        return pl.concat(index_chunks).drop_nulls("Id").sort("Id").rechunk()

    def _iter_comment_batches(self, file: SourceFile, post_index: pl.DataFrame) -> Iterator[Batch]:
        """Yield the comments of `file`, each with the tags of its post."""
        for comments in _iter_row_frames(file, _COMMENT_ATTRIBUTES, self.context, self.side_outputs):
            parents = _lookup_posts(post_index, comments["PostId"])
            kind = pl.lit(parents["PostTypeId"]).replace_strict(
                {_QUESTION_TYPE: "comment to question"}, default="comment to answer"
            )
            text = pl.col("Text").str.replace_all(_MARKDOWN_MARKUP_PATTERN, " ")
            yield self._build_batch(comments.with_columns(text, parents["Tags"], kind=kind), parents, file)

    def _build_batch(self, records: pl.DataFrame, parents: pl.DataFrame, file: SourceFile) -> Batch:
        """Return one event per post or comment in `records`. `parents` holds the parent post of each."""
        sender = self.id_prefix + pl.col("UserId")
        recipient = self.id_prefix + pl.lit(parents["OwnerUserId"])
        member_count = pl.when(pl.col("kind") == "question").then(1).otherwise(2)
        # The parent of a comment may be an answer, whose own parent is the question.
        post_id = pl.col("PostId") if "PostId" in records else pl.coalesce("ParentId", "Id")
        question_id = pl.coalesce(pl.lit(parents["ParentId"]), post_id)
        events = records.select(
            users=pl.concat_list(sender, recipient).list.head(member_count),
            has_sender=True,
            date="CreationDate",
            text="Text",
            tags="Tags",
            kind="kind",
            site=pl.lit(self.name),
            id="Id",
            score="Score",
            thread=self.id_prefix + question_id.cast(pl.String),
            file=pl.lit(self.name),
        )
        file_name = f"{self.name}/{file.logical_path.name}"
        return Batch(events, file_name, records["line"], column_mapping=_COLUMN_MAPPING, large_columns=("text",))


def _lookup_posts(post_index: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """Return the row of `post_index` for each of `ids`, or nulls if there is none.

    This is a binary search, because a join would hash the entire index again for every batch.
    """
    if post_index.is_empty():
        return post_index.clear(len(ids))
    sorted_ids = post_index["Id"].to_numpy()
    requested_ids = ids.fill_null(np.iinfo(np.int64).min).to_numpy()
    positions = np.minimum(np.searchsorted(sorted_ids, requested_ids), len(sorted_ids) - 1)
    is_match = pl.Series(sorted_ids[positions] == requested_ids)
    return post_index.select(pl.all().gather(pl.when(is_match).then(pl.Series(positions))))


def _group_files_by_site(files: Sequence[SourceFile]) -> dict[PurePath, dict[str, SourceFile]]:
    """Return the files of each site's directory by lowercase root tag, or raise `InputError` if a tag repeats."""
    dumps: dict[PurePath, dict[str, SourceFile]] = {}
    for file in files:
        root_tag = detect_root_tag(file)
        directory = file.logical_path.parent if file.archive_member else file.path.absolute().parent
        # A large site has one archive per table, and each is extracted to a directory such as site-Posts.
        directory = directory.parent / re.sub(rf"(?i)(^|-){root_tag}(\.7z|\.zip)?$", "", directory.name)
        dump = dumps.setdefault(directory, {})
        first_file = dump.setdefault(root_tag.lower(), file)
        if first_file is not file:
            raise InputError(
                f"{first_file.name} and {file.name} belong to two dumps. Put each site in a separate directory."
            )
    return dumps


class StackExchangeReader(BaseReader):
    """The reader of Stack Exchange dumps."""

    name = "stackexchange"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return detect_root_tag(file).lower() in ("posts", "comments", "users")

    @override
    def iter_batches(
        self, files: Sequence[SourceFile], context: ReadContext, side_outputs: SideOutputBuffer
    ) -> Iterator[Batch]:
        """Yield the rows of `files` in batches, and append any diagnostics and labels to `side_outputs`."""
        dumps = _group_files_by_site(files)
        site_names = [name.removesuffix(".zip") for name in build_unique_path_names(list(dumps))]
        for site_name, (directory, dump) in zip(site_names, dumps.items(), strict=True):
            if "posts" not in dump:
                raise InputError(f"{directory}: a Stack Exchange dump needs its Posts.xml. Pass the entire directory.")
            id_prefix = f"{site_name}:" if len(dumps) > 1 else ""
            yield from _SiteReader(site_name, id_prefix, context, side_outputs).read_dump(dump)
