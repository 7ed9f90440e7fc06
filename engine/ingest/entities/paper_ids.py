"""Normalization of the ids that identify a paper across databases."""

import string

import polars as pl

# Percent-encoded punctuation, as in a resolver's URL, and what LaTeX adds.
_DOI_REPLACEMENTS = {f"%{ord(character):02x}": character for character in string.punctuation} | dict.fromkeys(
    "\\{}", ""
)


def normalize_doi(text: pl.Expr) -> pl.Expr:
    """Extract the DOI from a field or a URL, percent-decoded and in lower case.

    >>> pl.select(normalize_doi(pl.lit("doi.org/10.9999%2FS1%2820%29."))).item()
    '10.9999/s1(20)'
    """
    decoded = text.str.to_lowercase().str.replace_many(_DOI_REPLACEMENTS)
    return decoded.str.extract(r"10\.[\d.]+/\S+", 0).str.strip_chars_end(".,;")


def normalize_pmid(text: pl.Expr) -> pl.Expr:
    """Extract the PMID from a field, a URL, or a number that a spreadsheet wrote as 123.0."""
    return text.str.extract(r"(?:^|[/:])\s*([1-9]\d*)(?:\.0|/)?\s*$")


def build_paper_identifiers(records: pl.DataFrame, *, has_author_ids: bool) -> pl.DataFrame:
    """Return `Batch.paper_identifiers` from any normalized `doi`, `pmid`, `record` and `revised` of `records`."""
    return records.with_columns(
        doi=get_column_or_null(records, "doi"),
        pmid="PMID:" + get_column_or_null(records, "pmid"),
        record=get_column_or_null(records, "record").replace("", None),
        revised=get_column_or_null(records, "revised").str.replace_all(r"\D", ""),
        has_author_ids=has_author_ids,
    ).select("doi", "pmid", "record", "revised", "has_author_ids")


def get_column_or_null(records: pl.DataFrame, name: str) -> pl.Expr:
    """Return the text column `name` of `records`, or null if there is none."""
    return pl.col(name) if name in records else pl.lit(None, pl.String)
