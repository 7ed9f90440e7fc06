"""Duplicates, spellings and group authors in the exports of literature databases. All names are fictional."""

import json

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import count_rejected_rows, list_tie_labels, write_file


def format_ris(*records):
    """Return RIS text for dicts of tags, in which `AU` is a list."""
    lines = []
    for record in records:
        tags = {"TY": "JOUR", "PY": 2020, **record}
        lines += [f"{tag}  - {item}" for tag, value in tags.items() for item in (value if tag == "AU" else [value])]
        lines.append("ER  - ")
    return "\n".join(lines) + "\n"


def list_names(network):
    return sorted(network.nodes.get_column("label", default=network.nodes["node"]))


FULL_NAMES = format_ris({"TI": "Moss", "AU": ["Brandt, Ida", "Okoro, Femi"], "DO": "10.9999/m.1"})
INITIALS = format_ris(
    {"TI": "Moss", "AU": ["Brandt, I.", "Okoro, F."], "DO": "10.9999/m.1"},
    {"TI": "Ferns", "AU": ["Brandt I", "Sato K"], "DO": "10.9999/m.2"},
)


@pytest.mark.parametrize("file_names", [("a.ris", "z.ris"), ("z.ris", "a.ris")])
def test_duplicates_keep_fuller_names_and_link_spellings_whatever_the_file_names(tmp_path, file_names):
    for file_name, text in zip(file_names, (FULL_NAMES, INITIALS), strict=True):
        write_file(tmp_path, file_name, text)
    assert list_tie_labels(tf.read(tmp_path)) == ["Femi Okoro - Ida Brandt", "Ida Brandt - K Sato"]
    assert "I Brandt" in list_names(tf.read(tmp_path, names="exact"))


def test_duplicates_do_not_link_initials_that_stand_for_two_people(tmp_path):
    write_file(tmp_path, "a.ris", FULL_NAMES + format_ris({"AU": ["Brandt, Ivo", "Sato, Kei"], "DO": "10.9999/m.3"}))
    write_file(tmp_path, "b.ris", INITIALS + format_ris({"AU": ["Brandt, I.", "Sato, K."], "DO": "10.9999/m.3"}))
    assert list_names(tf.read(tmp_path)) == ["Femi Okoro", "I Brandt", "Ida Brandt", "Ivo Brandt", "Kei Sato"]


def test_duplicates_link_fuller_name_to_author_id(tmp_path):
    header = "id,authorships.author.display_name,authorships.author.id,display_name,publication_year,doi\n"
    write_file(tmp_path, "works.csv", header + "W1,I. Brandt|F. Okoro,A1|A2,Moss,2020,10.9999/m.1\n")
    write_file(tmp_path, "other.ris", FULL_NAMES + format_ris({"AU": ["Brandt, Ida", "Sato, Kei"]}))
    network = tf.read(tmp_path)
    assert network.nodes.rows() == [("A1", "Ida Brandt"), ("A2", "Femi Okoro"), ("Kei Sato", "Kei Sato")]


def test_plain_table_with_doi_is_deduplicated_like_export(tmp_path):
    table = pl.DataFrame(
        {
            "authors": ["Brandt, I.; Okoro, F.", "Ida Brandt; Femi Okoro", "Ida Brandt; Kei Sato", "Al Ito; Bo Roy"],
            "year": [2020, 2020, 2021, 2021],
            "DOI": ["https://doi.org/10.9999/M.1", "10.9999/m.1", None, None],
        }
    )
    network = tf.read(table)
    assert list_tie_labels(network) == ["Al Ito - Bo Roy", "Femi Okoro - Ida Brandt", "Ida Brandt - Kei Sato"]
    assert count_rejected_rows(network) == {"repeat of a paper": 1}
    assert tf.read([table, write_file(tmp_path, "a.ris", FULL_NAMES)]).counts["events"] == 3
    tf.read(table, keep_repeats=True).save(tmp_path / "all.parquet")
    assert tf.read(tmp_path / "all.parquet").counts["events"] == 4


def test_plain_table_with_author_columns_is_deduplicated_unless_doi_is_ignored():
    authors = {"author1": "Ida Brandt", "author2": "Kei Sato", "author3": "Ana Lee"}
    table = pl.DataFrame({**authors, "year": [2020, 2020], "doi": "10.9999/m.1"})
    assert tf.read(table).counts["events"] == 1
    assert tf.read(table, ignore_columns="doi").counts["events"] == 2


def test_table_with_several_rows_per_doi_is_not_deduplicated():
    pairs = pl.DataFrame({"source": ["a", "a"], "target": ["b", "c"], "year": 2020, "doi": "10.9999/m.1"})
    assert tf.read(pairs).counts["events"] == 2


@pytest.mark.parametrize(
    "tags", [{"DO": "https://dx.doi.org/10.9999/S1%2820%29%3C5%3e"}, {"DB": "Embase", "U2": "L2400", "C5": "990001"}]
)
def test_duplicates_match_by_encoded_doi_and_embase_pmid(tmp_path, tags):
    medline = "PMID- 990001\nDP  - 2020\nLID - 10.9999/S1(20)<5> [doi]\nFAU - Brandt, Ida\nFAU - Okoro, Femi\n"
    write_file(tmp_path, "a.nbib", medline)
    write_file(tmp_path, "b.ris", format_ris({"AU": ["Brandt I.", "Okoro F."], **tags}))
    network = tf.read(tmp_path)
    assert network.counts["events"] == 1 and list_names(network) == ["Femi Okoro", "Ida Brandt"]


def test_authors_separated_by_commas_are_split_unless_they_are_one_name(tmp_path):
    fields = ["Ida Brandt, Kei Sato", "Kei Sato, Femi Okoro, Ana Lee", "Van Dyk, Mary Ann and Lee, Ana"]
    entries = [f"@article{{k{index}, author={{{field}}}, year=2020}}" for index, field in enumerate(fields)]
    paths = [
        write_file(tmp_path, "a.bib", "\n".join(entries)),
        write_file(tmp_path, "a.ris", format_ris(*({"AU": field.split(" and ")} for field in fields))),
    ]
    for network in map(tf.read, paths):
        assert list_names(network) == ["Ana Lee", "Femi Okoro", "Ida Brandt", "Kei Sato", "Mary Ann Van Dyk"]
        assert network.counts["interactions"] == 5


def test_bibtex_entry_with_unpaired_escaped_brace_keeps_later_fields(tmp_path):
    entry = (
        "@article{ WOS:1,\nAuthor = {{Brandt, Ida} and Okoro, Femi},\nTitle = {Sets \\{a\\}},\n"
        "Cited-References = {{Sato K, 1999, DOI 10.9999/(SICI)8:4\\{.}},\nYear = {{2020}},\n}\n"
    )
    network = tf.read(write_file(tmp_path, "savedrecs.bib", entry + entry.replace("2020", "2021").replace(":1", ":2")))
    assert network.meetings["snapshot"].to_list() == [2020, 2021]


@pytest.mark.parametrize("venue", ['On "Wind"', '"Wind", and "Rain" too', 'A 12" kite', "Plain, valid"])
def test_ieee_export_with_unescaped_quotes_equals_escaped_one(tmp_path, venue):
    header = '"Document Title",Authors,"Publication Title","Publication Year"\n'
    for text in (venue, venue.replace('"', '""')):
        rows = f'"Moss","I. Brandt; F. Okoro","{text}","2020"\n"Ferns","I. Brandt; K. Sato","","2021"\n'
        events = tf.inspect(write_file(tmp_path, "export.csv", header + rows)).events
        assert events["venue"].to_list() == [venue, None]


def test_group_authors_are_no_people(tmp_path):
    rows = 'Publication ID,PubYear,Authors\npub.1,2020,"Brandt, Ida; Okoro, Femi; Moss Trial Investigators"\n'
    network = tf.read(write_file(tmp_path, "dimensions.csv", rows))
    assert list_names(network) == ["Femi Okoro", "Ida Brandt"]
    assert count_rejected_rows(network) == {"collective author (its paper is kept)": 1}
    authors = [
        {"family": "Orsay", "given": "Lu", "non-dropping-particle": "d'"},
        *({"literal": name} for name in ("王伟", "WHO", "The Moss Working Group")),
        {"name": "Fern Watchers"},
    ]
    items = [{"id": "a", "issued": {"date-parts": [[2020]]}, "author": authors}]
    assert list_names(tf.read(write_file(tmp_path, "items.json", json.dumps(items)))) == ["Lu d'Orsay", "王伟"]


def test_openalex_raw_names_resolve_to_ids(tmp_path):
    rows = "id,authorships.author.display_name,authorships.author.id,publication_year\n"
    rows += 'W1,Ida Brandt|Femi Okoro,A1|A2,2020\nW2,"Brandt, Ida|Okoro, Femi",|,2021\n'
    assert tf.read(write_file(tmp_path, "works.csv", rows)).nodes["node"].to_list() == ["A1", "A2"]


def test_inspect_command_counts_truncated_author_lists(tmp_path, cli):
    authorships = [{"author": {"id": f"A{index}", "display_name": f"Name {index}"}} for index in range(2)]
    works = [
        {"id": f"W{index}", "publication_year": 2020, "authorships": authorships, **flags}
        for index, flags in enumerate([{"is_authors_truncated": True}, {"authors_count": 300}, {"authors_count": 2}])
    ]
    process = cli("inspect", write_file(tmp_path, "works.json", json.dumps({"results": works})))
    assert "2 paper whose author list OpenAlex truncated" in " ".join(process.stdout.split())


def test_people_whose_names_have_words_of_groups_are_kept():
    people = ["Ana Lee (Kite University)", "Lena Study", "Omar Inc", "The Vinh Le"]
    groups = ["Kite Inc.", "KITE Study", "Lakeside Heart Study", "The Kite Genome Atlas", "Kite (KT) Study Group"]
    assert list_names(tf.read(pl.DataFrame({"authors": [people + groups], "year": 2020}))) == people
