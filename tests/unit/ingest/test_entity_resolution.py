"""Entity resolution, and the options that filter and describe nodes. All names are fictional."""

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import build_pair_network, count_rejected_rows, list_tie_labels, write_file


def read_authors(*cells, **options):
    return tf.read(pl.DataFrame({"authors": cells, "year": 2020}), **options)


def list_node_ids(network):
    return network.nodes["node"].to_list()


def test_author_spellings_merge_under_preferred_spelling():
    cells = [
        "LEE JA; De Roy K.",
        "Lee J. A.; DeRoy K",
        "lee j.a.; De  Roy K.",
        "Lee J. A.; Strauß P.",
        "STRAUSS P; Ng T",
    ]
    network = read_authors(*cells)
    assert (
        list_node_ids(network)
        == list_node_ids(read_authors(*cells[::-1]))
        == ["De Roy K.", "Lee J. A.", "Ng T", "Strauß P."]
    )
    assert "5 names merged" in str(tf.inspect(network))
    assert tf.inspect(network).merged_names.height == 5
    assert len(list_node_ids(read_authors(*cells, names="exact"))) == 9


def test_distinct_names_and_plain_ids_are_not_merged():
    assert len(list_node_ids(read_authors("M. A. Li; M. Ali", "Wang Y.; Wan G.Y.", "Li Nan; Lin An", "a1; A1"))) == 8
    assert (
        len(list_node_ids(build_pair_network(("Ana Lee", "ana lee", 2020), ("1.0", "1", 2020), ("1.5", "1.00", 2020))))
        == 6
    )
    posts = pl.DataFrame({"thread": 1, "author": ["jo.ng", "Jo.Ng", "JoNg"], "year": 2020})
    assert len(list_node_ids(tf.read(posts))) == 3


def test_integer_ids_saved_as_floats_are_normalized(tmp_path):
    path = write_file(tmp_path, "a.csv", "from,to,cc,year\n1,2.0,,2020\n2,nan,3.0,2020\n3,1.0,,2020\n")
    assert list_tie_labels(tf.read(path)) == ["1 - 2", "1 - 3", "2 - 3"]
    assert "2.0" in list_node_ids(tf.read(path, names="exact"))


@pytest.mark.parametrize(
    "cell", ["Ito, K., Roy, B., & Sy, A.", "Ito, K.; Roy, B.; & Sy, A.", "Ito, K. and Roy, B. and Sy, A."]
)
def test_author_lists_in_citation_style_are_split(cell):
    network = read_authors(cell + "; Food and Drug Agency")
    assert list_node_ids(network) == ["Ito, K.", "Roy, B.", "Sy, A."]
    assert count_rejected_rows(network) == {"collective author (its paper is kept)": 1}


def test_full_names_are_split_at_commas_given_evidence():
    network = read_authors("Al Ito, Bo Roy and Cy Sy", "Bo Roy, AL ITO", "Al Ito, D Wu, Cy Sy, ...")
    assert list_node_ids(network) == ["Al Ito", "Bo Roy", "Cy Sy", "D Wu"]
    assert network.counts["interactions"] == 7
    assert (
        len(list_node_ids(read_authors("Van Dyk, Mary Ann; Ruiz Gil, Ana Sol", "Ruiz Gil, Ana Sol; De Wit, Mary Ann")))
        == 3
    )


def test_html_entities_in_names_are_decoded():
    assert list_node_ids(read_authors("M&uuml;ller, A; O&#39;Neil, B")) == ["Müller, A", "O'Neil, B"]


def test_null_like_and_rounded_ids_add_warnings():
    pairs = ("a", "NULL", 2020), ("a", "1.23457E+17", 2020)
    null_warning, rounding_warning = build_pair_network(*pairs).provenance.diagnostics.warnings
    assert '--exclude="NULL"' in null_warning
    assert "rounded by a spreadsheet" in rounding_warning
    assert build_pair_network(*pairs, exclude="NULL").provenance.diagnostics.warnings == [rounding_warning]


MAILS = pl.DataFrame(
    {
        "From": ["Ana Lee <Ana@x.org>", "bo@x.org (Bo Roy)", "no-reply@x.org"],
        "To": ['"Roy, Bo" <bo@x.org>, cy@x.org', "ANA@x.org", "ana@x.org"],
        "Cc": [None, "Sy, Cy <cy@x.org>; Di Ng", None],
        "Bcc": ["ed@x.org", None, None],
        "Subject": ["[ops] Fw: budget", "RE: Fwd: budget", "Re: news"],
        "year": 2020,
    }
)


def test_mail_table_is_parsed_like_mailbox():
    network = tf.read(MAILS)
    assert network.interactions.select(pl.format("{} {}", "source", "target"))[:, 0].sort().to_list() == [
        *(f"ana@x.org {name}@x.org" for name in ("bo", "cy", "ed")),
        *(f"bo@x.org {name}" for name in ("Di Ng", "ana@x.org", "cy@x.org")),
    ]
    assert "Ana Lee" in network.nodes["label"]
    assert count_rejected_rows(network) == {"placeholder or bot": 1}
    assert network.vocabulary.to_list() == ["budget", "news"]
    assert {"Ana Lee <Ana@x.org>", "ANA@x.org", "no-reply@x.org"} <= set(list_node_ids(tf.read(MAILS, names="exact")))
    explicit_target_network = tf.read(MAILS, target="To")
    assert "ed@x.org" not in list_node_ids(explicit_target_network)
    assert '"Cc" adds no recipients' in explicit_target_network.provenance.diagnostics.warnings[0]


def test_placeholders_and_bots_are_dropped_by_default():
    pairs = [("a", name, 2020) for name in ("b", "[removed]", "Unknown", "helper[bot]", "AutoModerator")]
    network = build_pair_network(*pairs)
    assert list_node_ids(network) == ["a", "b"]
    assert count_rejected_rows(network) == {"placeholder or bot": 4}
    assert "4 taken for nobody (AutoModerator, Unknown, [removed], ...)" in str(tf.inspect(network))
    assert len(list_node_ids(build_pair_network(*pairs, names="exact"))) == 6
    assert list_node_ids(build_pair_network(*pairs, keep="a,Unknown")) == ["Unknown", "a"]
    stays = pl.DataFrame({"user": ["a", "b", "[deleted]"], "place": "x", "start": 0, "end": 9})
    assert count_rejected_rows(tf.read(stays)) == {"placeholder or bot": 1}


AUTHOR_LISTS = ("Ito, K.; Roy, B.; Sy, A.", "ITO, K; Ng, T.", "Ng, T.; Sy, A.")


@pytest.mark.parametrize(
    "content",
    ["Ito, K.\n", "name\nito, k\n", '"Ito, K.",a reason\n', 'why,node\nleft,"Ito, K."\n', "# who\nIto, K.\nX"],
)
def test_exclude_reads_list_or_table(tmp_path, content):
    network = read_authors(*AUTHOR_LISTS, exclude=write_file(tmp_path, "out.txt", content))
    assert list_tie_labels(network) == ["Ng, T. - Sy, A.", "Roy, B. - Sy, A."]
    assert count_rejected_rows(network) == {
        "person in --exclude": 1,
        "person in --exclude (the rest of its event is kept)": 1,
    }


def test_keep_and_exclude_accept_lists_ids_and_labels(tmp_path):
    pl.DataFrame({"who": ["Ng, T.", "Sy, A."]}).write_excel(tmp_path / "keep.xlsx")
    for keep in ("Ng, T.; Sy, A.", ["Ng, T.", "Sy, A."], pl.Series(["Ng, T.", "Sy, A."]), tmp_path / "keep.xlsx"):
        assert list_tie_labels(read_authors(*AUTHOR_LISTS, keep=keep)) == ["Ng, T. - Sy, A."]
    integer_pairs = [(1, 2, 2020), (2, 3, 2020), (3, 4, 2020)]
    assert (
        list_node_ids(build_pair_network(*integer_pairs, exclude=[1]))
        == list_node_ids(build_pair_network(*integer_pairs, keep="2,3,4"))
        == [2, 3, 4]
    )
    assert "ana@x.org" not in list_node_ids(tf.read(MAILS, exclude="Ana Lee"))
    assert (
        'not in the input, such as "9"'
        in build_pair_network(*integer_pairs, exclude="1,9").provenance.diagnostics.warnings[0]
    )
    for options, message in (({"keep": "x"}, "--keep names no node"), ({"exclude": "bots.txt"}, "no such file")):
        with pytest.raises(tf.TieframeError, match=message):
            build_pair_network(*integer_pairs, **options)


def test_alias_applies_to_all_spellings_and_is_counted():
    network = read_authors(
        *AUTHOR_LISTS, "Kai Ito; Sy, A.", aliases={"ITO, K": "Kai Ito", "Nobody": "Kai Ito", "Roy, B.": "ROY, B"}
    )
    assert list_node_ids(network) == ["Kai Ito", "Ng, T.", "ROY, B", "Sy, A."]
    assert "2 of 3 aliases matched" in str(tf.inspect(network))


def test_suggested_aliases_are_valid_aliases_input(cli, tmp_path):
    names = [
        "Zoë Núñez",
        "Zoë Núñez",
        "Zoe Nunez",
        "Núñez Zoë",
        "Z. Núñez",
        "Kofi A. Mensah",
        "Mensah KA",
        "Mensah, Kofi",
    ]
    names += ["Wei Li", "Wen Li", "W. Li", "Ida Brandt; I. Brandt"]  # An ambiguous initial, and coauthors of one paper.
    path = write_file(tmp_path, "papers.csv", "authors,year\n" + "".join(f'"{name}; Bo Roy",2020\n' for name in names))
    assert "5 likely aliases" in cli("inspect", path, "--suggest-aliases", tmp_path / "aliases.csv").output
    assert pl.read_csv(tmp_path / "aliases.csv").select("alias", "node", "reason").rows() == [
        ("Mensah KA", "Kofi A. Mensah", "initials"),
        ("Mensah, Kofi", "Kofi A. Mensah", "initials"),
        ("Núñez Zoë", "Zoë Núñez", "name order"),
        ("Z. Núñez", "Zoë Núñez", "initials"),
        ("Zoe Nunez", "Zoë Núñez", "accents"),
    ]
    second_run = cli("inspect", path, "--aliases", tmp_path / "aliases.csv", "--suggest-aliases", tmp_path / "none.csv")
    assert "5 of 5 aliases matched" in second_run.output
    assert "among 8 nodes" in second_run.output
    assert tf.read(path, aliases=tmp_path / "none.csv").counts["nodes"] == 13
    assert "would be lost" in cli("inspect", path, "--suggest-aliases", path).output


def test_shared_display_name_is_suggested_as_alias():
    senders = ["Ana Lee <ana@x.org>", "Ana Lee <ana@x.org>", '"Lee, Ana" <al@y.org>']
    suggestions = tf.inspect(build_pair_network(*((sender, "bo@x.org", 2020) for sender in senders))).likely_aliases
    assert suggestions.select("alias", "node", "reason").rows() == [
        ("al@y.org", "ana@x.org", "one name on two addresses")
    ]


@pytest.mark.parametrize(
    "content",
    [
        "Kürzel,Abteilung\nana,Recht\nbo,Recht\ncy,Bau\n",
        "Staff of 2020\n\nlogin;Abteilung\nana;Recht\nbo;Recht\ncy;Bau\n",
        ",Abteilung\nana,Recht\nbo,Recht\ncy,Bau\n",
        "id,Abteilung,login\n1,Recht,ana\n2,Recht,bo\n3,Bau,cy\n",
    ],
)
def test_nodes_header_is_detected_with_any_id_column_name(tmp_path, content):
    network = build_pair_network(
        ("ana", "bo", 2020), ("bo", "cy", 2020), nodes=write_file(tmp_path, "people.csv", content)
    )
    assert network.nodes["Abteilung"].to_list() == ["Recht", "Recht", "Bau"]
    assert "label" not in network.nodes


def test_nodes_first_row_with_unknown_id_is_not_header(tmp_path):
    nodes_path = write_file(tmp_path, "people.csv", "zed,Zed Ng\nana,Ana Lee\nbo,Bo Roy\n")
    assert build_pair_network(("ana", "bo", 2020), nodes=nodes_path).nodes["label"].to_list() == ["Ana Lee", "Bo Roy"]


STAFF = pl.DataFrame({"id": list("abcd"), "Team": ["x", "x", "y", None], "age": ["31", "9", "40", "50"]})
MEETINGS = pl.DataFrame({"members": ["a;b;c", "a;b", "c;d", "e;a"], "year": [2020, 2021, 2021, 2022], "tags": "t"})


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("team = 'x'", ["a - b"]),
        ("age > 30", ["a - c", "c - d"]),
        ("age > 30 AND year = 2021", ["c - d"]),
        ("team IS NULL OR year = 2020", ["a - b", "a - c", "b - c"]),
    ],
)
def test_where_filters_members_by_node_columns(condition, expected):
    assert list_tie_labels(tf.read(MEETINGS, nodes=STAFF, where=condition)) == expected


def test_where_on_nodes_applies_to_aliases_and_stays():
    stays = pl.DataFrame({"user": ["phone", "b", "c"], "place": "hall", "start": 0, "end": 9})
    network = tf.read(stays, aliases={"phone": "a"}, nodes=STAFF, where="team = 'x'")
    assert list_tie_labels(network) == ["a - b"]
    assert count_rejected_rows(network) == {"excluded by --where": 1}


@pytest.mark.parametrize(("scope", "counts"), [("each", [0, 0, 2, 2, 0, 0]), (None, [2, 2, 2, 5, 1, 3])])
def test_roles_group_by_node_column(scope, counts):
    results = tf.roles(tf.read(MEETINGS, nodes=STAFF), by="team", by_scope=scope)
    totals = (
        results.role_shares.drop_nulls("group").group_by("group", "level", maintain_order=True).agg(pl.sum("count"))
    )
    assert totals["group"].unique(maintain_order=True).to_list() == ["(none)", "x", "y"]
    assert totals["count"].to_list() == counts
    assert "Nodes by team" in str(results)
