"""Tests of the readers of literature database exports, and of the deduplication of papers."""

import io
import json

import polars as pl
import pytest

import tieframe as tf
from tests.support import literature_exports
from tests.support.helpers import DATA_DIRECTORY, count_rejected_rows, list_tie_labels, write_file
from tests.support.literature_exports import EXPORTS

EXPECTED_TIES = ["Ida Brandt - Kofi Mensah", "Kofi Mensah - Zoë Núñez"]
EXPECTED_TIES_WITH_INITIALS = {
    "old-scopus.csv": ["I. Brandt - K. Mensah", "K. Mensah - Z. Núñez"],
    "pubmed.csv": ["I Brandt - K Mensah", "K Mensah - Z Núñez"],
}
EXPECTED_PAPERS = [
    (2019, 'Tides in "shallow" bays', "10.5555/tide.1"),
    (2021, "Salt marshes", "10.5555/salt.2"),
    (2021, "Dunes", None),
]


def get_paper_table(network):
    return (
        network.to_event_table()
        .collect()
        .select("time", "title", "doi")
        .with_columns(pl.col("title").str.strip_prefix('"'))
    )


@pytest.mark.parametrize("name", EXPORTS)
def test_export_formats_give_same_papers(tmp_path, name):
    expected_format, content = EXPORTS[name]
    network = tf.read(write_file(tmp_path, "download", content.replace("\n", "\r\n")))
    assert network.provenance.formats == [expected_format]
    assert (
        list_tie_labels(network) == EXPECTED_TIES_WITH_INITIALS.get(name, EXPECTED_TIES)
        and get_paper_table(network).rows() == EXPECTED_PAPERS
    )


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("papers.ris", "  - ", " - "),
        ("papers.ris", "TI  - ", "TI\xa0\xa0\u2013\xa0"),
        ("papers.ris", "T1  - Salt marshes", "\x1b[1;32mT1  - Salt marshes\x1b[0m"),
        ("pubmed.nbib", "\n", "\n\n"),
        ("savedrecs.bib", " = ", "\xa0=\xa0"),
        ("zotero.csv", "Paper,,", "Paper, ,"),
        ("dimensions.csv", "PubYear", "pub_year"),
        ("lens.csv", ",2021,", ',"2,021",'),
        ("library.json", "marshes", "<i>marshes</i>"),
    ],
)
def test_export_resaved_by_another_program_gives_same_papers(tmp_path, name, old, new):
    network = tf.read(write_file(tmp_path, name, EXPORTS[name][1].replace(old, new)))
    assert list_tie_labels(network) == EXPECTED_TIES and get_paper_table(network).rows() == EXPECTED_PAPERS


def test_deduplication_across_exports_is_order_independent(tmp_path):
    paths = [write_file(tmp_path, name, content) for name, (_, content) in EXPORTS.items()]
    network = tf.read(paths)
    reversed_network = tf.read(paths[::-1], memory_limit="200MB")
    assert list_tie_labels(network) == EXPECTED_TIES and network.counts["events"] == 2
    assert network.interactions.equals(reversed_network.interactions)
    # The paper without a DOI is a duplicate only in the exports that have its PMID.
    assert count_rejected_rows(network)["repeat of a paper"] == 2 * (len(paths) - 1) + 1
    assert tf.read(paths[:3], keep_repeats=True).counts["events"] == 6


def test_orcids_and_names_resolve_to_database_ids(tmp_path):
    medline_with_other_dois = literature_exports.MEDLINE.replace("10.5555/", "10.5555/more.")
    network = tf.read(
        [
            write_file(tmp_path, "a.csv", literature_exports.SCOPUS),
            write_file(tmp_path, "b.nbib", medline_with_other_dois),
        ]
    )
    assert network.nodes["node"].to_list() == ["7", "8", "9"] and network.counts["events"] == 4


def test_tagged_records_keep_ids_fields_and_line_numbers(tmp_path):
    medline, wos = (tf.read(write_file(tmp_path, name, EXPORTS[name][1])) for name in ("pubmed.nbib", "savedrecs.txt"))
    assert medline.nodes.row(0) == ("0000-0001-0000-0017", "Ida Brandt")
    assert wos.nodes.row(0) == ("0000-0001-0000-0025", "Kofi Mensah")
    assert medline.to_event_table().collect()["mesh"][0].to_list() == ["Tidal Waves"]
    assert medline.provenance.diagnostics.rejected_rows["one member"] == {"rows": 1, "example": "pubmed.nbib, line 30"}


def test_export_is_recognized_in_workbook(tmp_path):
    pl.read_csv(io.StringIO(literature_exports.SCOPUS), infer_schema=False).write_excel(tmp_path / "scopus.xlsx")
    assert tf.read(tmp_path / "scopus.xlsx").nodes["node"].to_list() == ["7", "8", "9"]


def test_export_vendor_columns_are_available_to_options(tmp_path):
    path = write_file(tmp_path, "scopus.csv", literature_exports.SCOPUS)
    assert tf.read(path, where="\"Source title\" = 'Coasts' AND Year < 2020").counts["events"] == 1
    assert tf.read(path, members="Authors", tags="Author Keywords").vocabulary.to_list() == ["salt"]
    for options in ({"format": "csv"}, {"query": "SELECT Authors, Year FROM scopus"}):
        assert tf.read(path, **options).nodes["node"].to_list() == ["Brandt I.", "Mensah K.", "Núñez Z."]


def test_custom_table_with_vendor_header_accepts_any_author_separator(tmp_path):
    for cell, options in (("Al Sy|Bo Roy", {}), ("Sy, Al & Roy, Bo", {}), ("Al Sy/Bo Roy", {"list_sep": "/"})):
        for header in ("Author,Title,Publication Year,Notes", "Authors,Title,Year,Source title"):
            network = tf.read(write_file(tmp_path, "mine.csv", f'{header}\n"{cell}",Dunes,2020,\n'), **options)
            assert list_tie_labels(network) == ["Al Sy - Bo Roy"]


def test_deduplication_keeps_chapters_with_shared_doi(tmp_path):
    network = tf.read(write_file(tmp_path, "a.ris", literature_exports.RIS.replace("salt.2", "tide.1")))
    assert network.counts["events"] == 2 and "not taken for repeats" in network.provenance.diagnostics.warnings[0]


def test_openalex_keeps_the_latest_revision_and_applies_deletions(tmp_path):
    def build_work_line(key, updated, *author_ids):
        authorships = [{"author": {"id": author_id, "display_name": author_id}} for author_id in author_ids]
        work = {"id": f"https://openalex.org/{key}", "updated_date": updated, "authorships": authorships}
        return json.dumps({**work, "publication_year": 2020}) + "\n"

    write_file(
        tmp_path,
        "a/part",
        build_work_line("W1", "2024-02-01", "A1", "A2") + build_work_line("W2", "2024-02-01", "A3", "A4"),
    )
    write_file(tmp_path, "b/part", build_work_line("W1", "2023-02-01", "A1", "A2", "A5"))
    write_file(tmp_path, "deleted_ids.csv", "work_id,deleted_date\nhttps://openalex.org/W2,2024-03-01\n")
    network = tf.read(tmp_path)
    assert list_tie_labels(network) == ["A1 - A2"] and count_rejected_rows(network) == {
        "deleted paper": 1,
        "repeat of a paper": 1,
    }


def test_deduplication_matches_dblp_key_across_xml_and_bibtex(tmp_path):
    xml = '<dblp><article key="journals/c/1"><author>A B</author><author>C D</author><year>2020</year></article></dblp>'
    write_file(tmp_path, "a.xml", xml)
    write_file(tmp_path, "b.bib", "@article{DBLP:journals/c/1, author = {A B and C D}, year = 2020}")
    assert count_rejected_rows(tf.read(tmp_path)) == {"repeat of a paper": 1}


def test_ris_records_span_block_boundaries(tmp_path):
    abstract = "AB  - " + "word " * 200
    ris = "".join(f"TY  - JOUR\nAU  - A, B\nAU  - C, D{n}\nPY  - 2020\n{abstract}\nER  - \n\n" for n in range(1000))
    network = tf.read(write_file(tmp_path, "a.ris", ris + "TY  - JOUR\nPY  - 2020\nER  - \n"), memory_limit="200MB")
    assert network.counts["nodes"] == 1001
    assert network.provenance.diagnostics.rejected_rows == {"empty member": {"rows": 1, "example": "a.ris, line 7001"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (literature_exports.RIS[:-8], "line 26: this record has no ER line"),
        (literature_exports.RIS.replace("ER  -\n", "", 1), "line 3: this record has no ER line"),
        (literature_exports.WOS.replace("PT J\nAF", "AF"), "line 32: the record that ends here has no PT line"),
        ("Author(s) ID,Title\n1;2,Dunes\n", 'scopus export has no column "Year"'),
        ("%0 Journal Article\n%A Brandt, Ida\n%D 2019\n", "EndNote's tagged format.*RIS"),
        ("<?xml version='1.0'?><xml><records><record/></records></xml>", "EndNote XML"),
        ("RT Journal Article\nA1 Brandt, Ida\n", "RefWorks"),
        ("Scopus\nEXPORT DATE: 2 June 2024\n\nBrandt I., Mensah K.\nTides\n", "Scopus' plain text.*CSV"),
        ("1: Brandt I, Mensah K. Tides. Coasts. 2019. PMID: 101.\n", "PubMed's summary"),
        ("*Vertices 2\n1 a\n2 b\n", "Pajek"),
        ("%PDF-1.7\n", "PDF"),
        ('```json\n[{"from": 1, "to": 2, "year": 2020}]\n```\n', "Markdown fence"),
        ("| from | to | year |\n| --- | --- | --- |\n| a | b | 2020 |\n", "drawn with dashes"),
    ],
    ids=range(13),
)
def test_unreadable_export_error_names_cause(tmp_path, content, message):
    with pytest.raises(tf.TieframeError, match=message):
        tf.read(write_file(tmp_path, "download.txt", content))


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("scopus.csv", (8, 7, 37)),
        ("scopus-2019.csv", (58, 45, 179)),
        ("wos.txt", (50, 44, 239)),  # It has 240 spellings, two of them with one ORCID.
        ("wos-tab-utf16.txt", (50, 44, 239)),
        ("pubmed.nbib", (175, 169, 1237)),
        ("pubmed.csv", (10, 10, 88)),
        ("example.ris", (25, 19, 147)),
        ("scopus.ris", (10, 10, 54)),
        ("wos.ris", (10, 6, 45)),
        ("zotero.csv", (10, 7, 26)),
        ("lens.csv", (8, 7, 27)),
    ],
)
def test_real_export_counts_with_default_options(name, counts):
    actual_counts = tf.read(DATA_DIRECTORY / "exports" / f"{name}.gz").counts
    assert (actual_counts["rows"], actual_counts["events"], actual_counts["nodes"]) == counts
