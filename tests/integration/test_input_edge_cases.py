"""Edge cases of real input formats, read by the executable of the installed wheel. All names are fictional."""

import gzip
import json
import os
import subprocess
from dataclasses import dataclass, field

import polars as pl
import pytest

from tests.reference import paper_algorithms
from tests.support.helpers import WHEEL_BIN_DIRECTORY, write_file
from tests.support.literature_exports import EXPORTS

# Interpreter startup dominates the time for a small file, so one process runs the executable once per line of stdin.
DRIVER_SCRIPT = """
import contextlib, io, json, os, runpy, sys
import functools, typer.main
typer.main.get_command = functools.cache(typer.main.get_command)  # Avoids rebuilding every option for each line.
executable = sys.argv[1]
for line in sys.stdin.buffer:
    directory, *arguments = json.loads(line)
    os.chdir(directory)
    sys.argv = [executable, *arguments]
    output = io.StringIO()
    exit_code = 0
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        try:
            runpy.run_path(executable, run_name="__main__")
        except SystemExit as system_exit:
            exit_code = system_exit.code or 0
    print(json.dumps([exit_code, output.getvalue()]), flush=True)
"""


@pytest.fixture(scope="module")
def installed_cli():
    assert (WHEEL_BIN_DIRECTORY / "tieframe").exists(), "run make wheel"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [WHEEL_BIN_DIRECTORY / "python", "-I", "-c", DRIVER_SCRIPT, WHEEL_BIN_DIRECTORY / "tieframe"],
        env=environment,
        **pipes,
    ) as process:

        def run_command(directory, *arguments):
            print(json.dumps([str(directory), *arguments]), file=process.stdin, flush=True)
            exit_code, output = json.loads(process.stdout.readline())
            assert exit_code == 0, output
            return " ".join(output.split())

        yield run_command


@dataclass
class InputCase:
    files: dict
    expected_ties: str
    """The expected ties, as sorted endpoint ids joined by "+", separated by "|"."""
    summary_fragments: list = field(default_factory=list)
    """Substrings that the summary must contain."""
    options: list = field(default_factory=list)
    labels: set | None = None


def build_bibtex(*entries):
    return "".join(f"@article{{k{index}, {fields}}}\n" for index, fields in enumerate(entries))


def build_dblp_xml(*records):
    return f"<dblp>{''.join(records)}</dblp>"


def build_dblp_record(tag, attributes, *names):
    return f"<{tag} {attributes}>{''.join(f'<author>{name}</author>' for name in names)}<year>2020</year></{tag}>"


def build_openalex_work(key, *author_ids):
    authorships = [
        {"author": {"id": f"https://openalex.org/{author_id}", "display_name": author_id}} for author_id in author_ids
    ]
    return {"id": f"https://openalex.org/{key}", "publication_year": 2020, "authorships": authorships}


def build_openalex_page(*works):
    return json.dumps({"meta": {"count": 1}, "results": works})


def build_pubmed_xml(*records):
    return f"<PubmedArticleSet>{''.join(records)}</PubmedArticleSet>"


def build_pubmed_article(pmid, year, **orcids):
    ids = {name: f'<Identifier Source="ORCID">{value}</Identifier>' if value else "" for name, value in orcids.items()}
    authors = "".join(f"<Author><LastName>{name}</LastName>{value}</Author>" for name, value in ids.items())
    date = f"<Journal><JournalIssue><PubDate><Year>{year}</Year></PubDate></JournalIssue></Journal>"
    body = f"<PMID>{pmid}</PMID><Article>{date}<AuthorList>{authors}</AuthorList></Article>"
    return f"<PubmedArticle><MedlineCitation>{body}</MedlineCitation></PubmedArticle>"


def build_mbox(*headers):
    date = "Date: {} May 2022 09:30:00 +0200"
    return "".join(
        f"From - Mon May  2 2022\n{date.format(day)}\n{header}\n\nHi\n\n" for day, header in enumerate(headers, 1)
    )


MAILING_LIST_HEADERS = "To: kites@l.org\nList-Post: <mailto:kites@l.org>\n"
UNUSUAL_RECIPIENT_HEADERS = (
    *("b@x.org <b@x.org>, c@x.org", "b@x.org (Roy, Bo), c@x.org", ",b@x.org,,c@x.org", "Both: b@x.org, c@x.org;"),
    *("Nobody:;, b@x.org, c@x.org", '"Roy, Bo" <b@x.org>; c@x.org;', "Roy, Bo <b@x.org>, Sy, Cy <c@x.org>"),
    "b at x.org (Bo), c at x.org (Cy)",
)
POSTS = """<posts><row Id="1" PostTypeId="1" OwnerUserId="5" CreationDate="2021-01-01T08:00:00" />
<row Id="2" PostTypeId="2" ParentId="1" OwnerUserId="6" CreationDate="2021-01-02T08:00:00" /></posts>"""
COMMENTS = """<comments><row Id="1" PostId="2" UserId="-1" CreationDate="2021-01-03T08:00:00" />
<row Id="2" PostId="1" UserId="7" CreationDate="2021-01-04T08:00:00" /></comments>"""
SCOPUS_HEADER = "Authors,Author full names,Author(s) ID,Title,Year\n"
ORCID = "0000-0001-0000-0017"

CASES = {
    "scopus namesakes": InputCase(
        {
            "s.csv": SCOPUS_HEADER + 'Li W.; Roy B.,"Li, Wei (1); Roy, Bo (2)",1; 2,T,2020\n'
            'Li W.; Sy A.,"Li, Wen (3); Sy, Al (4)",3; 4,U,2021\n'
        },
        "1+2|3+4",
        labels={"Wei Li", "Bo Roy", "Wen Li", "Al Sy"},
    ),
    "scopus commas": InputCase(
        {"s.csv": 'Authors,Author(s) ID,Title,Year\n"Li, W.-X., Roy, B., Jr., Sy, A.",1;2;3;,T,2020\n'},
        "1+2|1+3|2+3",
        labels={"W.-X. Li", "B. Roy Jr.", "A. Sy"},
    ),
    "biblatex names": InputCase(
        {
            "a.bib": build_bibtex(
                "author={given=Bo, family=Roy, prefix=de, useprefix=true and Sy, Al}, date={2020}",
                "author={de Roy, Bo and family=Li, given=Wei}, date={2021-02}",
            )
        },
        "Al Sy+Bo de Roy|Bo de Roy+Wei Li",
    ),
    "ampersand": InputCase(
        {"a.csv": 'Author,Year\n"Li, Wei; Roy, Bo & Sy, Al",2020\n"Roy, Bo & Li, Wei",2021\n'},
        "Li, Wei+Roy, Bo|Li, Wei+Sy, Al|Roy, Bo+Sy, Al",
    ),
    "crossref far below, in little memory": InputCase(
        {
            "a.bib": build_bibtex("author={Bo Roy and Al Sy}, crossref={Sea}")
            + f"% {'x' * 999}\n" * 2000
            + "@proceedings{sea, date={2018-06}}"
        },
        "Al Sy+Bo Roy",
        ["from 2018 to 2018"],
        ["--memory-limit", "200MB"],
    ),
    "crossref in another file": InputCase(
        {"a.bib": build_bibtex("author={Bo Roy and Al Sy}, crossref={sea}"), "b.bib": "@book{sea, year=2018}"},
        "Al Sy+Bo Roy",
        ["from 2018 to 2018"],
    ),
    "overlapping exports": InputCase(
        {
            "a.bib": build_bibtex(
                "author={A a and B b}, year=2020, doi={10.5/x}", "author={A a and C c}, year=2020, doi={}"
            ),
            "b.bib": build_bibtex(
                "author={A a and B b}, year=2021, doi={doi:10.5/X}", "author={A a and C c}, year=2020, doi={}"
            ),
        },
        "A a+B b|A a+C c",
        ["4 rows gave 3 events", "1 repeat of a paper"],
    ),
    "anonymous": InputCase(
        {
            "a.bib": build_bibtex(
                "author={Roy, Bo and Sy, Al and {[Anonymous]}}, year=2020", "author={Li, Wei and et al.}, year=2020"
            )
        },
        "Al Sy+Bo Roy",
        ["2 taken for nobody ([Anonymous], et al.)", "1 placeholder or bot"],
    ),
    "name spellings": InputCase(
        {"a.csv": "authors,year\nMora J.; Sy A.,2020\nMORA J;Sy  A,2021\nMóra J.; Sy A.,2022\n"},
        "Mora J.+Sy A.|Móra J.+Sy A.",
        ["2 names merged", 'not merged: "Móra J." as "Mora J."'],
    ),
    "dblp home page": InputCase(
        {
            "d.xml": build_dblp_xml(
                build_dblp_record("article", 'key="a"', "Bo Roy", "Al Sy"),
                build_dblp_record("article", 'key="b"', "Bo Ng", "Al Sy"),
                build_dblp_record("www", 'key="homepages/1"', "Bo Ng", "Bo Roy"),
            )
        },
        "Al Sy+Bo Ng",
        ["1 name merged"],
    ),
    "dblp withdrawn": InputCase(
        {
            "d.xml": build_dblp_xml(
                *(
                    build_dblp_record("article", f'key="{kind}" publtype="{kind}"', "A", kind)
                    for kind in ("withdrawn", "informal", "survey")
                )
            )
        },
        "A+survey",
        ["1 withdrawn paper", "1 excluded by --where"],
        ["--where", "publtype != 'informal'"],
    ),
    "openalex site": InputCase(
        {"w.csv": "Author,Author IDs,Year\nWei Li|Bo Roy,A1|A2,2020\nWei Li|Al Sy,A3|A4,2020\n"}, "A1+A2|A3+A4"
    ),
    "openalex unknown and deleted authors": InputCase(
        {
            "w.json": build_openalex_page(
                build_openalex_work("W1", "A1", "A2", "A9999999999"),
                build_openalex_work("W2", "A3", "A4", "A5317838346"),
            )
        },
        "A1+A2|A3+A4",
        ["2 taken for nobody"],
    ),
    "openalex snapshot": InputCase(
        {
            "works/manifest": json.dumps({"entries": [{"url": "s3://openalex/data/works/part_000.gz"}]}),
            "works/deleted_ids.csv": "work_id,deleted_date\nhttps://openalex.org/W2,2025-01-01\n",
            "works/updated_date=2024-01-01/part_000.gz": gzip.compress(
                f"{json.dumps(build_openalex_work('W1', 'A1', 'A2'))}\n"
                f"{json.dumps(build_openalex_work('W2', 'A3', 'A4'))}".encode()
            ),
        },
        "A1+A2",
        ["1 deleted paper"],
    ),
    "openalex pages": InputCase(
        {"1.json": build_openalex_page(build_openalex_work("W1", "A1", "A2")), "2.json": build_openalex_page()}, "A1+A2"
    ),
    "pubmed update": InputCase(
        {
            "n1.xml": build_pubmed_xml(
                build_pubmed_article(1, 2022, Li="", Roy="", Ng=""), build_pubmed_article(2, 2022, Li="", Sy="")
            ),
            "n1.xml.md5": "MD5(n1.xml)= 00\n",
            "n2.xml": build_pubmed_xml(
                build_pubmed_article(1, 2023, Li="", Roy=""), "<DeleteCitation><PMID>2</PMID></DeleteCitation>"
            ),
        },
        "Li+Roy",
        ["from 2023 to 2023", "1 deleted paper", "1 repeat of a paper"],
    ),
    "pubmed shared orcid": InputCase(
        {
            "p.xml": build_pubmed_xml(
                build_pubmed_article(1, 2022, Li=ORCID, Roy=ORCID), build_pubmed_article(2, 2023, Roy="", Sy="")
            )
        },
        "Li+Roy|Roy+Sy",
    ),
    "mail with crlf": InputCase(
        {"m": build_mbox('From: a@x.org\nTo: "Roy,\n Bo" <b@x.org>,\n\tCy Sy\n <c@x.org>').replace("\n", "\r\n")},
        "a@x.org+b@x.org|a@x.org+c@x.org",
    ),
    "mail with odd addresses": InputCase(
        {"m": build_mbox(*(f"From: a@x.org (Lee, Ana)\nTo: {recipients}" for recipients in UNUSUAL_RECIPIENT_HEADERS))},
        "a@x.org+b@x.org|a@x.org+c@x.org",
        ["8 events, with 16 interactions"],
    ),
    "mail via a list": InputCase(
        {
            "m": build_mbox(
                f"{MAILING_LIST_HEADERS}From: a@x.org\nMessage-ID: <1@x>",
                f"{MAILING_LIST_HEADERS}From: Bo via Kites <kites@l.org>\n"
                "Reply-To: b@x.org\nMessage-ID: <2@x>\nIn-Reply-To: <1@x>",
                f"{MAILING_LIST_HEADERS}From: \"'Cy' via Kites\" <kites@l.org>\n"
                "X-Original-From: c@x.org\nIn-Reply-To: <2@x>",
            )
        },
        "a@x.org+b@x.org|b@x.org+c@x.org",
    ),
    "mail with bare ids": InputCase(
        {"m": build_mbox("From: a@x.org\nMessage-ID: one@x", "From: b@x.org\nIn-Reply-To: one@x")}, "a@x.org+b@x.org"
    ),
    "mail with bcc": InputCase(
        {"m": build_mbox("From: a@x.org\nTo: b@x.org\nBcc: c@x.org")}, "a@x.org+b@x.org|a@x.org+c@x.org"
    ),
    "mail table": InputCase(
        {"m.csv": 'From,To,Bcc,Date\nAna <a@x.org>,"""Roy, Bo"" <b@x.org>, A@X.org",c@x.org,2020-01-13\n'},
        "a@x.org+b@x.org|a@x.org+c@x.org",
        labels={"Ana", "Roy, Bo", "c@x.org"},
    ),
    "stack exchange bot": InputCase(
        {"Posts.xml": POSTS, "Comments.xml": COMMENTS}, "5+6|5+7", ["1 taken for nobody (-1)"]
    ),
    "stack exchange in pieces": InputCase(
        {"a.com-Posts/Posts.xml": POSTS, "a.com-Comments/Comments.xml": COMMENTS}, "5+6|5+7"
    ),
    "deleted users": InputCase(
        {"a.csv": "from,to,year\na,[deleted],2020\n[deleted],b,2020\nb,c,2020\n"}, "b+c", ["2 placeholder or bot"]
    ),
    "date in parts": InputCase(
        {"a.csv": "from,to,year,month,day\na,b,2020,3,1\na,b,2020,5,30\nb,a,2021,3,1\n"},
        "a+b",
        ["13 snapshots", "3 of them not empty"],
        ["--snapshot", "month"],
    ),
    "float ids": InputCase({"a.csv": "from,to,year\n5,6.0,2020\n6,,2020\n7,5.0,2020\n"}, "5+6|5+7"),
    "windows-1251": InputCase(
        {"a.csv": "from,to,year\nЮлия Жукова,Глеб Щукин,2020\n".encode("cp1251")},
        "Глеб Щукин+Юлия Жукова",
        ["cp1251"],
        ["--encoding", "cp1251"],
    ),
    "duration": InputCase(
        {"a.csv": "from,to,start,duration\na,b,50,20\n"}, "a+b", ["2 of them not empty"], ["--snapshot", "minute"]
    ),
    "zero weight": InputCase({"a.csv": "from,to,year,weight\na,b,2020,0.5\na,c,2020,0\n"}, "a+b", ["1 weight of 0"]),
    "header of nodes": InputCase(
        {
            "a.csv": "from,to,year\na,b,2020\nb,c,2020\n",
            "../p.csv": "login,office,boss\na,North,c\nb,South,c\nc,East,\n",
        },
        "a+b",
        [],
        ["--nodes", "p.csv", "--where", "boss = 'c' AND office != 'West'"],
        labels=set(),
    ),
    "konect directory": InputCase(
        {
            "README.kites": "Cite:\n" + build_bibtex("author={Bo Roy and Al Sy}, year=2010"),
            "meta.kites": "code: KT\n",
            "out.kites": "% asym positive\n1 2  1 1300000000\n2 3  1 1300090000\n",
        },
        "1+2|2+3",
        ["(konect,"],
    ),
    "konect bipartite": InputCase(
        {"out.k": "% bip positive\n1 1 1 1300000000\n2 1 3 1300090000\n"}, "item:1+user:1|item:1+user:2"
    ),
    "konect removals": InputCase(
        {"out.k": "% sym dynamic\n1 2 +1 1300000000\n1 2 -1 1300090000\n"},
        "1+2",
        ["1 interaction", "1 removal of a tie"],
    ),
    "stay in fragments": InputCase(
        {"a.csv": "user,room,start,end\na,x,0,200\na,x,100,250\na,x,250,400\nb,x,0,400\nc,x,0,200\nc,x,201,400\n"},
        "a+b",
        ["2 piece of a stay"],
        ["--min-overlap", "5 minutes"],
    ),
    "stay without end": InputCase(
        {
            "a.csv": "user,room,start,end\na,x,2021-03-01,2021-03-04\n"
            "b,x,2021-03-02,9999-12-31\nc,x,2021-03-03,9999-12-31\n"
        },
        "a+b|a+c",
        ["2 snapshots from 2021-03-02 to 2021-03-03", "2 missing end"],
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_inspect_reads_edge_case(installed_cli, tmp_path, case):
    for name, content in case.files.items():
        write_file(tmp_path / "input", name, content)
    file_name = next(iter(case.files)) if len(case.files) == 1 else ""
    summary = installed_cli(tmp_path, "inspect", f"input/{file_name}", *case.options, "--save", "events.parquet")
    events = pl.read_parquet(tmp_path / "events.parquet").rename({"has_sender": "sent"})
    ties = {"+".join(sorted(pair)) for event in events.to_dicts() for pair in paper_algorithms.list_event_pairs(event)}
    assert "|".join(sorted(ties)).replace("https://openalex.org/", "") == case.expected_ties
    assert [fragment for fragment in case.summary_fragments if fragment not in summary] == [], summary
    if case.labels is not None:
        assert set(events["member_labels"].explode() if "member_labels" in events else ()) == case.labels


# `CASES` covers the Scopus and OpenAlex tables.
@pytest.mark.parametrize(
    "name", [name for name, (format_name, _) in EXPORTS.items() if format_name not in ("scopus", "openalex")]
)
def test_inspect_reads_literature_export(installed_cli, tmp_path, name):
    format_name, content = EXPORTS[name]
    write_file(tmp_path, name, content)
    summary = installed_cli(tmp_path, "inspect", name)
    assert f"({format_name}, " in summary and "3 rows gave 2 events, with 2 interactions among 3 nodes" in summary
