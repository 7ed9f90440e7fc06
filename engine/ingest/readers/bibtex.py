"""The reader of BibTeX, which tokenizes entries and fields with Polars' regular expressions.

bibtexparser takes about ten times as long, and rejects the repeated fields that dblp's exports have.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl
from typing_extensions import override

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.reader import BaseReader
from tieframe.ingest.readers import papers
from tieframe.ingest.readers.parsing.latex import convert_latex_to_text, parse_author_lists
from tieframe.ingest.readers.parsing.text import TextBlock, iter_text_blocks, make_boundary_finder
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.runtime.chunked_table import SpillBuffer
from tieframe.runtime.executor import map_in_threads

MAX_NESTING = 10
"""The maximum depth of braces inside a value."""
MAX_STRING_LENGTH = 100_000
"""The maximum length of an expanded value. Nested @string macros can grow exponentially."""
# Entries whose crossref is unresolved spill to disk above this size.
_MAX_DEFERRED_BYTES = 100_000_000


def _build_balanced_braces_pattern(depth: int) -> str:
    """Return a pattern for text with braces nested up to `depth`, unrolled since Polars' patterns cannot recurse."""
    return r"[^{}]*" if depth == 0 else rf"(?:[^{{}}]|\{{{_build_balanced_braces_pattern(depth - 1)}\}})*"


# The grammar of BibTeX, as regular expression fragments.
_BRACED = rf"\{{{_build_balanced_braces_pattern(MAX_NESTING)}\}}"
_VALUE_TOKEN = rf'(?:{_BRACED}|"(?:[^"{{}}\\]|\\[^{{}}]|\\?{_BRACED})*"|[^ \t\n"{{}},#=()]+)'
_SPACE = r"[ \t\n]*"
# Scopus and Web of Science write spaces and brackets in the names of fields, and commas in keys.
_FIELD = rf"[A-Za-z][A-Za-z0-9_:.+/() -]*{_SPACE}={_SPACE}{_VALUE_TOKEN}(?:{_SPACE}#{_SPACE}{_VALUE_TOKEN})*"
_FIELD_SEPARATOR = r"(?:[ \t\n,]|%[^\n]*\n)*"
_BODY = rf"(?:[^,{{}}]*,(?:[^,{{}}=\n]+,)*)?{_FIELD_SEPARATOR}(?:{_FIELD}{_FIELD_SEPARATOR})*|[^,{{}}=]*"
_ENTRY = rf"@[A-Za-z]+{_SPACE}(?:\{{(?:{_BODY})\}}|\((?:{_BODY})\))"
_ENTRY_START = r"@[A-Za-z]+[ \t]*[{(]"
_IGNORED = rf"%[^\n]*|@(?i:comment|preamble){_SPACE}{_BRACED}"
_EXTRACTED_FIELDS = (
    *("author", "title", "year", "date", "early access date", "booktitle", "journal", "journaltitle", "crossref"),
    *("keywords", "author_keywords", "doi", "url", "pmid", "pubmed_id", "unique-id", "orcid-numbers"),
)
_ESCAPED_BRACE_PATTERN = re.compile(rb"\\[{}]")
_DBLP_KEY_PATTERN = r"^(?:DBLP:|(?:conf|journals|books|series|reference|phd)/\S+/)"
_NON_PAPER_TYPES = ["proceedings", "www", "xdata", "set"]


def _iter_paper_batches(entries: pl.DataFrame, file_name: str) -> Iterator[Batch]:
    """Yield dblp's entries and the other entries as separate batches, since dblp's author names are unique ids."""
    is_dblp = entries["key"].str.contains(_DBLP_KEY_PATTERN).fill_null(False)
    dblp_entries = entries.filter(is_dblp).with_columns(record=pl.col("key").str.strip_prefix("DBLP:"))
    for subset, has_author_ids in ((dblp_entries, True), (entries.filter(~is_dblp), False)):
        if subset["orcids"].is_not_null().any():
            subset = subset.with_columns(**papers.match_orcids_to_authors(subset["authors"], subset["orcids"]))
        if subset.height:
            yield papers.build_batch_from_lines(
                subset.drop("crossref", "orcids"), file_name, has_author_ids=has_author_ids
            )


def _collect_string_macros(block: TextBlock, macros: dict[str, str]) -> dict[str, str]:
    """Add the @string definitions of `block` to `macros` in place, by lowercase name, and return `macros`."""
    text = pl.Series([block.data]).cast(pl.String)
    for definition in text.str.extract_all(rf"%[^\n]*|@(?i:string){_SPACE}[{{(]{_SPACE}{_FIELD}").explode():
        if not definition.startswith("%"):
            name, _, value = re.split(r"[{(]", definition, maxsplit=1)[1].partition("=")
            macros[name.strip().lower()] = _expand_value(value, macros, block)
    return macros


def _expand_value(value: str, macros: dict[str, str], block: TextBlock) -> str:
    """Concatenate the #-separated literals and @string names of `value`. An undefined name is kept as text."""
    tokens = pl.Series([value]).str.extract_all(_VALUE_TOKEN).explode().to_list()
    texts = [token[1:-1] if token[0] in '{"' else macros.get(token.lower(), token) for token in tokens]
    if sum(map(len, texts)) > MAX_STRING_LENGTH:
        raise InputError(
            f"{block.file.name}: {quote_value(value)} expands past the limit of {MAX_STRING_LENGTH:,} characters. "
            "Shorten the value or its @string definitions."
        )
    return "".join(texts)


def _parse_block(
    side_outputs: SideOutputBuffer, block_with_macros: tuple[TextBlock, dict[str, str]]
) -> tuple[str, pl.DataFrame, pl.DataFrame]:
    """Parse the entries of a block.

    Returns:
        The file name, one row per paper, and one row per possible crossref target, with its lowercase key as
        `crossref` and the `year` and `venue` that other entries inherit.
    """
    block, macros = block_with_macros
    entries = _split_entries(block)
    entries = entries.with_columns(_extract_fields(entries["entry"], macros, block)).with_columns(
        year=pl.coalesce("year", "date", "early access date"), crossref=pl.col("crossref").str.to_lowercase()
    )
    is_non_paper = entries["type"].is_in(_NON_PAPER_TYPES)
    crossref_targets = entries.filter(is_non_paper | entries["crossref"].is_null()).select(
        crossref=pl.col("key").str.to_lowercase(), year="year", venue=pl.coalesce("booktitle", "title")
    )
    side_outputs.diagnostics.record_rejected_mask(
        DiagnosticCode.NOT_A_PAPER,
        is_non_paper.to_numpy(),
        lambda index: f"{block.file.name}, line {entries['line'][index]}",
    )
    return block.file.name, _convert_entries(entries.filter(~is_non_paper)), crossref_targets


def _convert_entries(entries: pl.DataFrame) -> pl.DataFrame:
    """Convert BibTeX fields to the common columns of papers, plus `orcids`, `crossref` and `line`."""
    url = pl.col("url")
    venue = entries.select(pl.coalesce("booktitle", "journal", "journaltitle")).to_series()
    keywords = entries["author_keywords"].fill_null(entries["keywords"])
    return entries.select(
        "key",
        "type",
        venue=convert_latex_to_text(venue),
        year="year",
        title=convert_latex_to_text(entries["title"]),
        authors=parse_author_lists(entries["author"]),
        keywords=convert_latex_to_text(keywords).str.replace_all(",", ";", literal=True),
        doi=pl.coalesce("doi", pl.when(papers.is_doi(url)).then(url)),
        pmid=pl.coalesce("pmid", "pubmed_id"),
        record=papers.extract_record_id(pl.concat_str("unique-id", "key", url, separator=" ", ignore_nulls=True)),
        orcids=convert_latex_to_text(entries["orcid-numbers"]),
        crossref="crossref",
        line="line",
    )


def _remove_unpaired_escaped_braces(data: bytes) -> bytes:
    """Remove the escaped braces of each entry whose braces they unbalance, as Web of Science's cited DOIs do."""
    if not _ESCAPED_BRACE_PATTERN.search(data):
        return data
    entries = data.split(b"\n@")
    for index, entry in enumerate(entries):
        if entry.count(b"{") != entry.count(b"}"):
            repaired_entry = _ESCAPED_BRACE_PATTERN.sub(b"", entry)
            if repaired_entry.count(b"{") == repaired_entry.count(b"}"):
                entries[index] = repaired_entry
    return b"\n@".join(entries)


def _split_entries(block: TextBlock) -> pl.DataFrame:
    """Return the text (`entry`), `line`, `type` and `key` of each entry. Raise `InputError` if one is malformed.

    Every byte belongs to exactly one token, so the cumulative count of line feeds gives each entry's line.
    """
    text = pl.Series("entry", [_remove_unpaired_escaped_braces(block.data).replace("\xa0".encode(), b" ")]).cast(
        pl.String
    )
    tokens = text.str.extract_all(rf"{_IGNORED}|{_ENTRY}|{_ENTRY_START}|[^@%]+|@").explode().to_frame()
    newline_counts = pl.col("entry").str.count_matches("\n", literal=True)
    tokens = tokens.with_columns(line=newline_counts.cum_sum() - newline_counts + block.start_line).filter(
        pl.col("entry").str.contains(rf"\A@[A-Za-z]+{_SPACE}[{{(]")
    )
    head = pl.col("entry").str.extract(r"\A@[^{(]*[{(][^,]*", 0).str.splitn("{", 2)
    entries = tokens.with_columns(
        type=pl.col("entry").str.extract(r"\A@[A-Za-z]+", 0).str.slice(1).str.to_lowercase(),
        key=head.struct[1].str.strip_chars(),
    ).filter(~pl.col("type").is_in(["comment", "preamble"]))
    malformed_entries = entries.filter(pl.col("entry").str.contains(rf"\A{_ENTRY_START}\z"))
    if malformed_entries.height:
        line_number, entry_start = malformed_entries.select("line", "entry").row(0)
        raise InputError(
            f"{block.file.name}, line {line_number}: this {entry_start[:-1]} entry is "
            "truncated or malformed. Check its braces, quotes and commas."
        )
    return entries.filter(pl.col("type") != "string")


def _extract_fields(entries: pl.Series, macros: dict[str, str], block: TextBlock) -> list[pl.Series]:
    """Return one column per name in `_EXTRACTED_FIELDS`, aligned with `entries`.

    As in BibTeX, the first occurrence of a repeated field is used. Repeated author fields are concatenated.
    """
    fields = entries.str.extract_all(rf"\A[^,]*,|%[^\n]*|{_FIELD}").to_frame("field").with_row_index("entry_index")
    is_extracted = pl.col("field").str.contains(rf"\A(?i:{'|'.join(_EXTRACTED_FIELDS)}){_SPACE}=")
    name_and_value = pl.col("field").str.splitn("=", 2)
    fields = fields.explode("field").filter(is_extracted)
    fields = fields.select(
        "entry_index",
        name=name_and_value.struct[0].str.strip_chars(" \t\n").str.to_lowercase(),
        value=name_and_value.struct[1].str.strip_chars(" \t\n"),
    )
    values = fields["value"]
    is_literal = values.str.contains(r'\A[{"][^#]*\z|\A\d+\z')
    expressions = values.filter(~is_literal).unique().to_list()
    if expressions:
        expansions = ["{" + _expand_value(expression, macros, block) + "}" for expression in expressions]
        values = values.replace(expressions, expansions)
    fields = fields.with_columns(value=values.str.replace_all(r'\A[{"]|[}"]\z', ""))
    fields_by_name = fields.filter(pl.col("value") != "").partition_by("name", as_dict=True)
    columns = []
    for name in _EXTRACTED_FIELDS:
        occurrences = fields_by_name.get((name,), fields.clear())
        if occurrences["entry_index"].n_unique() < occurrences.height:
            merged_value = pl.col("value").str.join(" and ") if name == "author" else pl.col("value").first()
            occurrences = occurrences.group_by("entry_index").agg(merged_value)
        null_column = pl.Series(name, dtype=pl.String).clear(len(entries))
        columns.append(null_column.scatter(occurrences["entry_index"], occurrences["value"]))
    return columns


def _resolve_crossrefs(deferred_entries: SpillBuffer, crossref_targets: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Yield each chunk of `deferred_entries`, with a missing `year` or `venue` taken from the crossref target."""
    targets = pl.concat(crossref_targets).sort(pl.all(), nulls_last=True).unique("crossref", keep="first")
    referenced_keys = deferred_entries.map_chunks(lambda chunk: chunk[["crossref"]]).collect()["crossref"]
    targets = targets.filter(pl.col("crossref").is_in(referenced_keys.implode()))
    for entries in deferred_entries.drain_chunks():
        inherited = entries[["crossref"]].join(targets, on="crossref", how="left", maintain_order="left")
        yield entries.with_columns(
            pl.col("year").fill_null(inherited["year"]),
            pl.col("venue").fill_null(convert_latex_to_text(inherited["venue"])),
        )


class BibtexReader(BaseReader):
    """The reader of BibTeX files."""

    name = "bibtex"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return (
            file.suffix in (".bib", ".bibtex")
            or re.search(rf"(?m)^\s*{_ENTRY_START}", read_head_text(file)) is not None
        )

    @override
    def iter_batches(
        self, files: Sequence[SourceFile], context: ReadContext, side_outputs: SideOutputBuffer
    ) -> Iterator[Batch]:
        """Yield the rows of `files` in batches, and append any diagnostics and labels to `side_outputs`."""
        chunk_bytes = context.limits.batch_bytes // 4
        blocks = (
            block
            for file in files
            for block in iter_text_blocks(file, chunk_bytes, context, side_outputs, make_boundary_finder(b"\n@"))
        )
        # A @string applies to all later entries, also in later files, so macros are collected sequentially.
        macros: dict[str, str] = {}
        blocks_with_macros = ((block, dict(_collect_string_macros(block, macros))) for block in blocks)
        parsed_blocks = map_in_threads(
            partial(_parse_block, side_outputs), blocks_with_macros, context.limits.thread_count
        )
        # A crossref target may be in any block, so entries that inherit a field are deferred until all are parsed.
        deferred_entries = SpillBuffer(context.limits, max_buffered_bytes=_MAX_DEFERRED_BYTES)
        deferred_file_names = []
        crossref_targets = []
        for file_name, entries, block_targets in parsed_blocks:
            crossref_targets.append(block_targets)
            is_deferred = entries["crossref"].is_not_null() & (entries["year"].is_null() | entries["venue"].is_null())
            if is_deferred.any():
                deferred_entries.append(entries.filter(is_deferred))
                deferred_file_names.append(file_name)
            yield from _iter_paper_batches(entries.filter(~is_deferred), file_name)
        if deferred_file_names:
            resolved_chunks = _resolve_crossrefs(deferred_entries, crossref_targets)
            for file_name, entries in zip(deferred_file_names, resolved_chunks, strict=True):
                yield from _iter_paper_batches(entries, file_name)
