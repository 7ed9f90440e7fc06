"""Writers of large generated exports of literature databases. Each takes (path, paper_count, seed)."""

import polars as pl

from tests.benchmarks.inputs import format_authors, iter_paper_chunks, write_lines

DOI = pl.format("10.1000/{}", "key")
ABSTRACT = pl.col("title").repeat_by(10).list.join(". ")
_AUTHOR_NAMES = format_authors("Name{}, Given", "; ")
_AUTHOR_IDS = pl.col("authors").list.eval(pl.element().str.extract(r"\d+", 0))
_RECORD_NUMBER = pl.col("key").str.extract(r"\d+", 0).cast(pl.Int64) + 1


def _create_text_writer(header, template, *values):
    def write_text_export(path, paper_count, seed):
        return write_lines(
            path,
            header,
            (chunk.select(pl.format(template, *values)).to_series() for chunk in iter_paper_chunks(paper_count, seed)),
        )

    return write_text_export


def _create_table_writer(columns, separator=","):
    def write_table_export(path, paper_count, seed):
        pl.concat(chunk.select(**columns) for chunk in iter_paper_chunks(paper_count, seed)).write_csv(
            path, separator=separator
        )
        return path

    return write_table_export


def _write_csl_json(path, paper_count, seed):
    author = pl.struct(family="Name" + pl.element(), given=pl.lit("Given"))
    issued = pl.struct(pl.col("year").reshape((-1, 1, 1)).alias("date-parts"))
    items = pl.concat(iter_paper_chunks(paper_count, seed)).select(
        "title", id="key", DOI=DOI, author=pl.col("authors").list.eval(author), issued=issued, abstract=ABSTRACT
    )
    items.write_json(path)
    return path


_COMMON_COLUMNS = {"Title": "title", "DOI": DOI, "Abstract": ABSTRACT}
WRITERS = {
    "RIS": _create_text_writer(
        "",
        "TY  - JOUR\n{}\nTI  - {}\nPY  - {}\nDO  - {}\nAB  - {}\nER  - \n",
        *(format_authors("AU  - Name{}, Given", "\n"), "title", "year", DOI, ABSTRACT),
    ),
    "MEDLINE": _create_text_writer(
        "",
        "PMID- {}\nDP  - {} Jan\nTI  - {}\nAB  - {}\n{}\n",
        *(_RECORD_NUMBER, "year", "title", ABSTRACT, format_authors("FAU - Name{}, Given\nAU  - Name G", "\n")),
    ),
    "Web of Science text": _create_text_writer(
        "FN Clarivate Analytics Web of Science\nVR 1.0\n",
        "PT J\nAF {}\nTI {}\nAB {}\nPY {}\nDI {}\nER\n",
        *(format_authors("Name{}, Given", "\n   "), "title", ABSTRACT, "year", DOI),
    ),
    "Web of Science table": _create_table_writer(
        {"AU": _AUTHOR_NAMES, "TI": "title", "AB": ABSTRACT, "PY": "year", "DI": DOI}, "\t"
    ),
    "Scopus CSV": _create_table_writer(
        {"Authors": _AUTHOR_NAMES, "Author(s) ID": _AUTHOR_IDS.list.join("; "), "Year": "year", **_COMMON_COLUMNS}
    ),
    "PubMed CSV": _create_table_writer(
        {
            "PMID": _RECORD_NUMBER,
            "Authors": format_authors("Name{} G", ", "),
            "Journal/Book": "venue",
            "Publication Year": "year",
        }
        | _COMMON_COLUMNS
    ),
    "Zotero CSV": _create_table_writer({"Publication Year": "year", "Author": _AUTHOR_NAMES, **_COMMON_COLUMNS}),
    "Lens CSV": _create_table_writer(
        {"Lens ID": "key", "Publication Year": "year", "Author/s": _AUTHOR_NAMES, **_COMMON_COLUMNS}
    ),
    "Dimensions CSV": _create_table_writer(
        {"Publication ID": "key", "PubYear": "year", "Authors": _AUTHOR_NAMES, **_COMMON_COLUMNS}
    ),
    "OpenAlex CSV": _create_table_writer(
        {
            "Author": format_authors("Given Name{}", "|"),
            "Author IDs": format_authors("A{}", "|"),
            "Year": "year",
            **_COMMON_COLUMNS,
        }
    ),
    "CSL-JSON": _write_csl_json,
}
