"""Detection of each file's format, of unsupported formats, and of files that are not data."""

import re
from collections.abc import Sequence

from tieframe.core.errors import InputError, OptionError, quote_value
from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.inference.matrix_layout import MatrixFormat
from tieframe.ingest.inference.plausibility import detect_chat_export
from tieframe.ingest.reader import CSV_FORMAT, JSON_FORMAT, OPENALEX_FORMAT, WORKBOOK_FORMAT, Reader, ReaderOutput
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.options import ReadOptions

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")

_FORMAT_ALIASES = {
    **dict.fromkeys(("tsv", "edges", "edge-list", "snap", "sociopatterns", "recast"), "csv"),
    "bib": "bibtex",
    "mbox": "mail",
    "maildir": "mail",
    "json": "jsonl",
    "excel": "xlsx",
    "nbib": "medline",
    "csl": "csl-json",
    "isi": "wos",
}
_DOCUMENTATION_FILE_PATTERN = r"(?i)(readme|licen[cs]e|citation)(?![a-z])"
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".tab", ".edges")
_MAX_LISTED_NAMES = 5  # Keeps a warning about a large directory readable.
_TAR_MAGIC_SLICE = slice(257, 263)
_TAR_MAGIC_VALUES = (b"ustar\0", b"ustar ")

# The descriptions and hints below also appear in warnings, which are stored in run.json.
_EXTRACT_ARCHIVE_HINT = "Extract it and give the folder"
_EXPORT_AS_RIS_HINT = "Export the records as RIS or BibTeX"
_SAVE_AS_CSV_HINT = "Save a table of who met whom and when as CSV"
_CHAT_HINT = "Save a table with the sender, the chat and the time as CSV, and pass --node and --place"
# Each entry is a pattern for the start of the file, a description of the format, and a remediation hint.
_UNSUPPORTED_FORMATS = (
    (r"(?m)^%0 \w.*\n%\w ", "EndNote's tagged format", _EXPORT_AS_RIS_HINT),
    (r"(?s)\A(?:<\?xml[^>]*>)?\s*<xml>\s*<records>", "EndNote XML", _EXPORT_AS_RIS_HINT),
    (r"(?ms)^RT \w.*^(?:A1|T1) ", "RefWorks' tagged format", _EXPORT_AS_RIS_HINT),
    (r"\A\s*Scopus\s+EXPORT DATE", "Scopus' plain text", "Export the records as CSV"),
    (r"(?s)\A\s*1[.:] \D.*\bPMID: ?\d", "PubMed's summary or abstract text", "Save the records in the format PubMed"),
    (r"(?m)^Record #1 of \d", "the Cochrane Library's plain text", _EXPORT_AS_RIS_HINT),
    (r"(?m)^<1>\s*$", "Ovid's plain text", _EXPORT_AS_RIS_HINT),
    (r"(?m)^RECORD 1\s+TITLE", "Embase's plain text", _EXPORT_AS_RIS_HINT),
    (r"\A\s*_{20,}\s", "ProQuest's plain text", _EXPORT_AS_RIS_HINT),
    (r"(?i)\A\s*\*(?:vertices|network)\b", "a Pajek network", _SAVE_AS_CSV_HINT),
    (r"\A\s*(?:Creator .*\s+)?(?:Version .*\s+)?graph\s*\[", "a GML graph", _SAVE_AS_CSV_HINT),
    (r"\A(?:.*\n){0,3}```\w*\s*\n", "text inside a Markdown fence", "Keep only what is between the lines of backticks"),
    (r"\A\s*(?:.*\|.*\n)?[|+]?[ :]*-{3,}[ :]*[|+]", "a table that is drawn with dashes and bars", "Save it as CSV"),
    (r"\Aversion https://git-lfs", "a Git LFS pointer", "Fetch the file itself with git lfs pull"),
    (r"\ABEGIN:VCALENDAR", "an iCalendar file", _SAVE_AS_CSV_HINT),
    (r"\A%PDF-", "a PDF document", f"{_EXPORT_AS_RIS_HINT}, or a table as CSV"),
    (
        r"(?s)\A\{\\rtf|\APK\x03\x04.*word/(?:document|_rels)",
        "a Word document",
        f"{_EXPORT_AS_RIS_HINT}, or a table as CSV",
    ),
    (r"\ASQLite format 3", "an SQLite database", _SAVE_AS_CSV_HINT),
    (r"\AARROW1", "an Arrow or Feather file", "Save the table as Parquet"),
    (r"\ARD[XA][23]\n|\AX\n[\x02\x03][\x02-\x05]", "R's data format", _SAVE_AS_CSV_HINT),
    (r"\A\$FL[23]@", "an SPSS file", _SAVE_AS_CSV_HINT),
    (r"\A<stata_dta>", "a Stata file", _SAVE_AS_CSV_HINT),
    (r"\A!BDN", "an Outlook data file", "Export the mail as mbox"),
    (r"\ARar!\x1a", "a RAR archive", _EXTRACT_ARCHIVE_HINT),
)


def _detect_file_format(file: SourceFile, readers: Sequence[Reader]) -> Reader:
    """Return the first of `readers` that matches `file`."""
    return next(reader for reader in readers if reader.is_matching_file(file))


def _get_format_by_name(name: str, readers: Sequence[Reader]) -> Reader:
    """Return the reader for the format `name` or its alias, or raise an `OptionError` if there is none."""
    canonical_name = _FORMAT_ALIASES.get(name.lower(), name.lower())
    for reader in readers:
        if reader.name == canonical_name:
            return reader
    valid_names = ", ".join([*(reader.name for reader in readers), *MatrixFormat])
    raise OptionError(f"--format {quote_value(name)} is unknown. Expected one of {valid_names}.")


def detect_formats(
    files: list[SourceFile], readers: Sequence[Reader], context: ReadContext, diagnostics: Diagnostics
) -> list[tuple[SourceFile, Reader]]:
    """Return each data file with its reader, in order.

    A file in a directory or an archive that is not data, or has an unsupported format, is skipped with a warning.

    Raises:
        InputError: An explicitly named file, or the only file, has an unsupported format, or no data file remains.
        OptionError: --format is unknown.
    """
    format_name = None if context.options.format in tuple(MatrixFormat) else context.options.format
    explicit_reader = _get_format_by_name(format_name, readers) if format_name else None
    csv_reader = _get_format_by_name(CSV_FORMAT, readers)
    # Excluded before detection, because a README may cite papers in BibTeX.
    documentation_files = [
        file for file in files if file.container_path and re.match(_DOCUMENTATION_FILE_PATTERN, file.logical_path.name)
    ]
    detected: list[tuple[SourceFile, Reader]] = []
    for file in files:
        if file not in documentation_files:
            reader = _detect_file_format(file, readers)
            if reader.is_vendor_export and _is_read_as_plain_table(file, reader, context):
                reader = csv_reader
            detected.append((file, reader))
    has_other_formats = any(reader is not csv_reader for _, reader in detected) and explicit_reader is not csv_reader

    data_files: list[tuple[SourceFile, Reader]] = []
    skipped_names = [file.name for file in documentation_files]
    for file, reader in detected:
        may_be_unsupported = reader.name in (CSV_FORMAT, JSON_FORMAT, WORKBOOK_FORMAT) and not explicit_reader
        if may_be_unsupported and (unsupported_format := detect_unsupported_format(file)):
            description, hint = unsupported_format
            if not file.container_path or len(detected) == 1:
                raise InputError(f"{file.name}: this is {description}, which tieframe does not read. {hint}.")
            diagnostics.add_warning(
                DiagnosticCode.UNSUPPORTED_FORMAT, f"{file.name} is {description}, which is not read. {hint}."
            )
            continue
        if reader is csv_reader:
            is_skippable = file.container_path or (file.suffix == ".xml" and has_other_formats)
            if is_skippable and not _is_table_file(file, has_other_formats):
                skipped_names.append(file.name)
                continue
            if not explicit_reader and (root_tag := detect_root_tag(file)) and file.suffix != ".csv":
                raise InputError(f"{file.name}: XML with the root <{root_tag}> matches no known format. See --format.")
        data_files.append((file, explicit_reader or reader))

    if files and not data_files:
        raise InputError(f"{files[0].container_path}: it contains no file of a known format. Pass the file paths.")
    if skipped_names:
        diagnostics.add_warning(
            DiagnosticCode.SKIPPED_FILES, f"Not read, as they are not data: {format_truncated_list(skipped_names)}"
        )
    return data_files


def _is_read_as_plain_table(file: SourceFile, vendor_reader: Reader, context: ReadContext) -> bool:
    """Return whether `context` requires the original columns of a vendor's export, rather than its papers."""
    if _has_explicit_row_shape(context.options):
        return not is_json(file)
    # A query or a side table refers to the column names in the file.
    return bool(context.options.query or context.expected_headers) and vendor_reader.name != OPENALEX_FORMAT


def _has_explicit_row_shape(options: ReadOptions) -> bool:
    """Return whether a column option implies that a row is not a paper, even if the table has a vendor's columns."""
    return any((options.source, options.target, options.event, options.node, options.place))


def _is_table_file(file: SourceFile, has_other_formats: bool) -> bool:
    """Return whether the name of `file` indicates a table. If `has_other_formats`, only .csv and .tsv do."""
    if has_other_formats:
        return file.suffix in (".csv", ".tsv")
    return file.suffix in _TABLE_SUFFIXES or file.name.startswith("out.")


def format_truncated_list(names: list[str]) -> str:
    """Join the first few `names` with commas, followed by an ellipsis if there are more."""
    listing = ", ".join(names[:_MAX_LISTED_NAMES])
    if len(names) > _MAX_LISTED_NAMES:
        listing += " ..."
    return listing


def is_json(file: SourceFile) -> bool:
    """Return whether `file` has a JSON Lines suffix, or starts with a JSON object or an array of objects."""
    return file.suffix in JSON_LINES_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', read_head_text(file)) is not None


def detect_root_tag(file: SourceFile) -> str:
    """Return the name of the root element, or "" if `file` is not XML."""
    text = re.sub(r"(?s)<!--.*?-->", "", read_head_text(file))
    match = re.match(r"\s*(?:<\?[^>]*>\s*)*<(?:!DOCTYPE\s+)?([A-Za-z][\w.-]*)[\s>/]", text)
    return match[1] if match else ""


def detect_unsupported_format(file: SourceFile) -> tuple[str, str] | None:
    """Return a description and a remediation hint if `file` has a recognized but unsupported format, else None."""
    if file.head[_TAR_MAGIC_SLICE] in _TAR_MAGIC_VALUES:
        return "a tar archive", _EXTRACT_ARCHIVE_HINT
    text = read_head_text(file)
    if chat_description := detect_chat_export(text):
        return chat_description, _CHAT_HINT
    for pattern, description, hint in _UNSUPPORTED_FORMATS:
        if re.search(pattern, text):
            return description, hint
    return None


def convert_vendor_sheet(sheet: Batch, readers: Sequence[Reader], context: ReadContext) -> list[ReaderOutput]:
    """Return a workbook's sheet as papers if it has the columns of a vendor's export, and otherwise unchanged."""
    if context.expected_headers or context.options.format or _has_explicit_row_shape(context.options):
        return [sheet]
    for reader in readers:
        if outputs := reader.convert_sheet(sheet, context):
            return outputs
    return [sheet]
