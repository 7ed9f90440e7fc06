"""Tests of the readers of publications, Q&A dumps and e-mail. All persons and papers are fictional."""

import gzip
import json
import mailbox

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tieframe as tf
from tests.support.helpers import count_rejected_rows, list_interactions, write_file
from tests.support.layout_samples import LAYOUT_SAMPLES
from tests.support.literature_exports import EXPORTS
from tieframe.ingest.files import SourceFile
from tieframe.ingest.readers import READERS

BIBTEX = r"""% A comment with an @article{inside, it
@string{jn = "Journal of " # {Nets}}
@comment{ @article{hidden, author = {X and Y}, year = 2000} }
Text between entries, from someone@example.org.
@Article{one,
  Author = {Trov{\`o}, Ana and Bo {van} Li AND
            {Nets and Graphs, Inc.} and others},
  TITLE  = "On {$k$}-means \& \emph{co}authors, at 100%",
  journal = jn, year = 2019, abstract = {year = {1900}, author = {Nobody}},
}
@inproceedings(two, author = {Ana Trov\`{o} and Mar\'{\i}a M{\"u}ller}, crossref = {conf}, title = {Caf{\'e}s})
@proceedings{conf, editor = {P Q}, editor = {R S}, title = {Nets 2020}, year = {2020}}
@misc{three, author = {}, year = {2020}}
@online{four, author = {A B and C D}, date = {2021-03-04}}
"""
DBLP = """<?xml version="1.0" encoding="ISO-8859-1"?>
<!DOCTYPE dblp SYSTEM "no/such/dblp.dtd">
<dblp>
<article key="a"><author>Ana Trov&ograve;</author><author>Wei Wang 0001</author><author>Wei Wang 0002</author>
<title>On <i>k</i>-means for caf&eacute;s</title><year>2019</year><journal>Nets</journal></article>
<www key="homepages/1"><author>Wei Wang 0001</author><author>W. Wang</author><title>Home Page</title></www>
</dblp>"""
PUBMED = """<?xml version="1.0"?><PubmedArticleSet>{}</PubmedArticleSet>""".format(
    "".join(
        f"""<PubmedArticle><MedlineCitation><PMID>{n}</PMID><Article><Journal><JournalIssue><PubDate>{date}</PubDate>
        </JournalIssue><Title>Gut</Title></Journal><ArticleTitle>On <i>E. coli</i> growth</ArticleTitle><AuthorList>
        <Author><LastName>Lee</LastName><ForeName>Ana</ForeName>{orcid}</Author>
        <Author><LastName>Li</LastName><Initials>B</Initials></Author>
        <Author><CollectiveName>A Study Group</CollectiveName></Author></AuthorList>
        </Article></MedlineCitation></PubmedArticle>"""
        for n, date, orcid in (
            (
                1,
                "<Year>2019</Year><Month>Jan</Month>",
                '<Identifier Source="ORCID">https://orcid.org/000000010000000X</Identifier>',
            ),
            (2, "<MedlineDate>1998 Dec-1999 Jan</MedlineDate>", ""),
        )
    )
)
POSTS = """\ufeff<?xml version="1.0" encoding="utf-8"?>
<posts>
<row Id="2" PostTypeId="2" ParentId="1" OwnerUserId="20" CreationDate="2020-01-02T00:00:00.000"
  Body="&lt;p&gt;Use gears&#x0E;&amp;amp; chains&lt;/p&gt;
  &lt;pre&gt;&lt;code&gt;secret&#xA;code&lt;/code&gt;&lt;/pre&gt;" />
<row Id="1" PostTypeId="1" OwnerUserId="10" CreationDate="2020-01-01T00:00:00.000"
  Title="Bikes" Body="Why" Tags="{tags}" />
<row Id="3" PostTypeId="2" ParentId="1" CreationDate="2020-01-03T00:00:00.000" Body="Gone" />
<row Id="4" PostTypeId="5" OwnerUserId="10" CreationDate="2020-01-03T00:00:00.000" Body="Wiki" />
</posts>"""
COMMENTS = """<comments>
<row Id="1" PostId="1" UserId="30" CreationDate="2020-01-04T00:00:00.000" Text="@bo oil `code` https://example.org/x" />
<row Id="2" PostId="2" UserId="10" CreationDate="2020-01-05T00:00:00.000" Text="Thanks" />
<row Id="3" PostId="99" UserId="10" CreationDate="2020-01-05T00:00:00.000" Text="Lost" />
</comments>"""


def build_message(number, sender, headers):
    date = f"Mon, {number} Feb 2021 10:00:00 +0100"
    return f"From: {sender}\nDate: {date}\nMessage-ID: <m{number}@x>\n{headers}\n\nFrom me: a body\n"


EMAIL_MESSAGES = [
    build_message(
        1,
        "=?utf-8?q?Zo=C3=AB?= <Zoe@x.org>",
        'To: "Li, Bo" <bo@x.org>;\n cy@x.org\nCc: zoe@x.org, di@x.org\nSubject: Budget',
    ),
    build_message(
        2, "bo@x.org", "To: zoe@x.org\nIn-Reply-To: <m1@x>\nSubject: RE: Fwd: =?iso-8859-1?q?caf=E9?= budget"
    ),
]
MBOX = "".join(
    f"From someone Mon Feb  1 10:00:00 2021\n{message.replace('From me', '>From me')}\n" for message in EMAIL_MESSAGES
)


def list_events(network, *columns):
    return network.to_event_table().collect().select(columns).rows()


def list_endpoints(network):
    return [row[:2] for row in list_interactions(network)]


def test_bibtex_expands_macros_latex_and_crossrefs(tmp_path):
    network = tf.read(write_file(tmp_path, "refs.bib.gz", gzip.compress(BIBTEX.encode())), names="exact")
    assert list_events(network, "members", "time", "venue", "type", "title") == [
        (
            ["Ana Trovò", "Bo van Li", "Nets and Graphs, Inc."],
            2019,
            "Journal of Nets",
            "article",
            "On k-means & coauthors, at 100%",
        ),
        (["Ana Trovò", "María Müller"], 2020, "Nets 2020", "inproceedings", "Cafés"),
        (["A B", "C D"], 2021, None, "online", None),
    ]
    assert count_rejected_rows(network) == {"not a paper": 1, "empty member": 1}
    assert tf.read(tmp_path / "refs.bib.gz", where="type = 'article'").counts["events"] == 1


def test_dblp_reads_papers_and_skips_home_pages(tmp_path):
    network = tf.read(write_file(tmp_path, "dump.xml", DBLP, "latin-1"))
    assert list_events(network, "members", "title", "venue") == [
        (["Ana Trovò", "Wei Wang 0001", "Wei Wang 0002"], "On k-means for cafés", "Nets")
    ]
    assert count_rejected_rows(network) == {"not a paper": 1}


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_xml_declared_encoding_applies_unless_file_is_utf_16(tmp_path, encoding):
    assert (
        "Ana Trovò" in tf.read(write_file(tmp_path, "dump.xml", DBLP.replace("&ograve;", "ò"), encoding)).nodes["node"]
    )


def test_mail_decodes_windows_1252_headers(tmp_path):
    assert (
        "Zoë"
        in tf.read(write_file(tmp_path, "mail", MBOX.replace("=?utf-8?q?Zo=C3=AB?=", "Zoë"), "cp1252")).nodes["label"]
    )


def test_pubmed_reads_orcids_dates_and_titles(tmp_path):
    network = tf.read(write_file(tmp_path, "set.xml", PUBMED))
    assert network.nodes.rows() == [("0000-0001-0000-000X", "Ana Lee"), ("B Li", "B Li")]
    assert list_events(network, "time", "title") == [(1998, "On E. coli growth"), (2019, "On E. coli growth")]


OPENALEX_WORKS = [
    {
        "id": f"W{n}",
        "title": "Graphs",
        "publication_year": 2019 + n,
        "primary_location": None,
        "authorships": [{"author": {"id": key, "display_name": name}} for key, name in authors],
    }
    for n, authors in enumerate(
        [[("A1", "Wei Wang"), ("A2", "Wei Wang")], [("A1", "Wei Wang"), (None, "Ana"), (None, "Bo")]]
    )
]
OPENALEX = [
    json.dumps({"meta": {}, "results": OPENALEX_WORKS}, indent=1),
    json.dumps({"meta": {}, "results": OPENALEX_WORKS}),
    json.dumps(OPENALEX_WORKS),
    "\n".join(map(json.dumps, OPENALEX_WORKS)),
    "id,authorships.author.display_name,authorships.author.id,display_name,publication_year\n"
    "W0,Wei Wang|Wei Wang,A1|A2,Graphs,2019\nW1,Wei Wang|Ana|Bo,A1||,Graphs,2020\n",
]


@pytest.mark.parametrize("content", OPENALEX, ids=["page", "one line", "array", "lines", "csv"])
def test_openalex_layouts_give_same_network(tmp_path, content):
    network = tf.read(write_file(tmp_path, "works", content))
    assert list_interactions(network) == [
        ("A1", "A2", 2019),
        ("A1", "Ana", 2020),
        ("A1", "Bo", 2020),
        ("Ana", "Bo", 2020),
    ]
    assert network.nodes["label"].to_list() == ["Wei Wang", "Wei Wang", "Ana", "Bo"]
    assert network.vocabulary.to_list() == ["graphs"]


def write_site_dump(directory, tags="&lt;gear-ratio&gt;&lt;road&gt;"):
    write_file(directory, "Posts.xml", POSTS.format(tags=tags))
    write_file(directory, "Comments.xml", COMMENTS)
    write_file(directory, "Users.xml", '<users><row Id="10" DisplayName="Asker" /></users>')
    write_file(directory, "Votes.xml", '<votes><row Id="1" /></votes>')
    return directory


def test_stack_exchange_links_authors_to_parent_owners(tmp_path):
    network = tf.read(write_site_dump(tmp_path / "bikes"))
    assert list_events(network, "members", "kind", "attributes") == [
        (["20", "10"], "answer", ["chains", "gears", "use"]),
        (["30", "10"], "comment to question", ["oil"]),
        (["10", "20"], "comment to answer", ["thanks"]),
        (["10"], "question", ["bikes"]),
        (["10"], "comment to answer", ["lost"]),
    ]
    assert count_rejected_rows(network) == {"not a question or an answer": 1, "empty member": 2, "one member": 1}
    assert network.nodes["label"].to_list() == ["Asker", "20", "30"]
    assert tf.read(tmp_path / "bikes" / "*.xml").counts == network.counts


def test_stack_exchange_prefixes_user_ids_of_multiple_sites(tmp_path):
    network = tf.read(
        [write_site_dump(tmp_path / "one"), write_site_dump(tmp_path / "two", "|gear-ratio|road|")], tags="tags"
    )
    assert network.nodes["node"].to_list() == [f"{name}:{n}" for name in ("one", "two") for n in (10, 20, 30)]
    assert network.ordered_log.collect()["attributes"].to_list() == [[0, 1]] * 6
    assert network.vocabulary.to_list() == ["gear-ratio", "road"]


def test_mail_mbox_and_maildir_give_same_interactions(tmp_path):
    maildir = mailbox.Maildir(tmp_path / "maildir")
    for directory, message in (
        (maildir, EMAIL_MESSAGES[0]),
        (maildir, EMAIL_MESSAGES[1]),
        (maildir.add_folder("Sent"), EMAIL_MESSAGES[1]),
    ):
        directory.add(message)
    for path in (write_file(tmp_path, "mail.gz", gzip.compress(MBOX.encode())), tmp_path / "maildir"):
        network = tf.read(path)
        assert list_endpoints(network) == [
            ("bo@x.org", "zoe@x.org"),
            *(("zoe@x.org", f"{name}@x.org") for name in ("bo", "cy", "di")),
        ]
        assert network.vocabulary.to_list() == ["budget", "café"] and "Zoë" in network.nodes["label"]
    assert count_rejected_rows(network) == {"copy of a message": 1}


@pytest.mark.parametrize("headers", ["To: list@x.org\nList-Id: <list.x.org>\n", "To: list@x.org\n", ""])
def test_mailing_list_links_reply_to_parent_sender(tmp_path, headers):
    posts = [
        build_message(1, "ana at x.org (Ana)", headers + "Subject: [dev] Bug"),
        build_message(2, "bo@x.org", headers + "In-Reply-To: <m1@x>\nSubject: Re: [dev] Bug"),
        build_message(3, "cy@x.org", headers + "References: <m1@x> <m2@x>\nSubject: Re: [dev] Bug"),
    ]
    archive_paths = [
        write_file(tmp_path, f"{n}.txt", f"From x Mon Feb  1 10:00:00 2021\n{post.replace('From me', '')}")
        for n, post in enumerate(posts)
    ]
    network = tf.read(archive_paths)
    assert list_endpoints(network) == [("bo@x.org", "ana@x.org"), ("cy@x.org", "bo@x.org")]
    assert network.vocabulary.to_list() == ["bug"]


NESTED_ENTITY_DECLARATIONS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "ha"}">' for n in range(12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DBLP[:-60], "line 6: this is not well-formed XML"),
        (DBLP.replace("&ograve;", "&unheard;"), "line 4: .*unheard"),
        (
            DBLP.replace('SYSTEM "no/such/dblp.dtd"', f"[{NESTED_ENTITY_DECLARATIONS}]").replace("&ograve;", "&e11;"),
            "line 2: it declares an entity",
        ),
        (
            DBLP.replace('SYSTEM "no/such/dblp.dtd"', '[<!ENTITY x SYSTEM "secret.txt">]').replace("&ograve;", "&x;"),
            "declares an entity",
        ),
        (BIBTEX[:-12], "line 14: this @online entry is truncated"),
        (BIBTEX.replace("{Caf{\\'e}s}", "{Caf{\\'es}"), "line 11: this @inproceedings"),
        (
            '@string{a0 = "ha"}' + "".join(f"\n@string{{a{n + 1} = a{n} # a{n} # a{n}}}" for n in range(40)),
            "limit of 100,000",
        ),
        (OPENALEX[0][:-40], r"line \d+: this is not valid JSON"),
        ("<html><body>Not found</body></html>", "no known format"),
        (COMMENTS, "needs its Posts.xml"),
    ],
    ids=range(10),
)
def test_read_malformed_file_raises(tmp_path, content, message):
    with pytest.raises(tf.TieframeError, match=message):
        tf.read(write_file(tmp_path, "input", content))


@pytest.mark.parametrize("start", [b"from,to,year\n", b"<dblp>", b"@article{a,"])
def test_read_decompression_bomb_raises(tmp_path, start):
    bomb = write_file(tmp_path, "bomb.gz", gzip.compress(start) + gzip.compress(b"a,b,2020\n" * 1_000_000) * 1000)
    with pytest.raises(tf.TieframeError, match="200 times its size"):
        tf.read(bomb)


FUZZ_CORPUS = [
    *(BIBTEX, DBLP, PUBMED, POSTS, MBOX, *OPENALEX),
    *(content for _, content in EXPORTS.values()),
    *LAYOUT_SAMPLES.values(),
    "% sym unweighted\n1 2 1 1400000000\n2 3 1 1400090000\n",
    'from,to,time,text\na,b,2021-04-25 10:00,"x, y"\nb,c;a,25/04/2021,z\n',
    "% c\n1 2 1 1400000000\n2 3 1 1400090000\n",
    "user;place;start;end\na;x;10;90\nb;x;20;70\n",
    '{"authors": ["a", "b"], "year": 2020, "tags": ["x"]}\n{"authors": ["a", "c"], "year": 2021}\n',
]


def test_fuzz_corpus_has_a_seed_for_every_text_reader(tmp_path):
    files = (SourceFile(write_file(tmp_path, str(index), seed)) for index, seed in enumerate(FUZZ_CORPUS))
    seeded_names = {next(reader.name for reader in READERS if reader.is_matching_file(file)) for file in files}
    # Libraries parse the binary formats, and the other two are settings of the reader of mail.
    unseeded_names = {"parquet", "duckdb", "xlsx", "mailing-list", "direct-mail"}
    assert {reader.name for reader in READERS} - seeded_names == unseeded_names


@settings(max_examples=300)
@given(
    seed=st.sampled_from(FUZZ_CORPUS),
    edits=st.lists(
        st.tuples(
            st.floats(0, 1), st.integers(0, 9), st.binary(max_size=3) | st.sampled_from(b'" { } , \\ < @ 9 ['.split())
        ),
        max_size=4,
    ),
)
def test_read_mutated_input_returns_network_or_raises_tieframe_error(tmp_path_factory, seed, edits):
    content = seed.encode()
    for relative_offset, removed_count, inserted_bytes in edits:
        offset = int(relative_offset * len(content))
        content = content[:offset] + inserted_bytes + content[offset + removed_count :]
    try:
        assert tf.read(write_file(tmp_path_factory.getbasetemp(), "fuzzed", content)).counts["interactions"] > 0
    except tf.TieframeError as error:
        assert "\n" not in str(error)
