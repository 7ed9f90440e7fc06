"""Extracts the examples from the README and the docs, and writes small input files for them."""

import gzip
import json
import re
import shlex

import duckdb
import polars as pl
import pytest

import tieframe as tf
from tests.benchmarks import inputs
from tests.support.helpers import FAST_STUDY_OPTIONS, REPOSITORY_ROOT, write_file
from tests.support.literature_exports import EXPORTS
from tests.unit.ingest import test_format_readers
from tieframe.data import generators

DOC_PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]


def extract_code_blocks(language, pages=DOC_PAGES):
    """Return one pytest parameter per fenced code block of `language`."""
    return [
        pytest.param(block, id=f"{page.stem}-{index}")
        for page in pages
        for index, block in enumerate(re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8")))
    ]


def parse_shell_commands(block):
    """Return the arguments of each `tieframe` command in a shell code block."""
    assert block.startswith("tieframe ")
    lines = re.split(r"(?m)^(?=tieframe )", block.replace("\\\n", " "))[1:]
    return [shlex.split(line, comments=True)[1:] for line in lines]


def write_example_files(directory):
    """Write every file that an example reads into `directory`, and return `directory`."""
    inputs.write_bibtex(directory / "papers.bib", 120, 0)
    for index, name in enumerate(("kdd.bib", "venues/one.bib", "venues/two.bib")):
        inputs.write_bibtex(write_file(directory, name, ""), 60, index)
    write_file(directory, "dblp.xml.gz", gzip.compress(test_format_readers.DBLP.encode()))
    write_file(directory, "pubmed.xml.gz", gzip.compress(test_format_readers.PUBMED.encode()))
    write_file(directory, "works.json", json.dumps(test_format_readers.OPENALEX_WORKS))
    write_file(directory, "mail.mbox", test_format_readers.MBOX)
    for name in ("scopus.csv", "savedrecs.txt", "pubmed.nbib"):
        write_file(directory, name, EXPORTS[name][1])
    posts = (
        {"user": {"name": name}, "thread": 1, "time": f"2024-05-13 10:0{minute}"} for minute, name in enumerate("abc")
    )
    write_file(directory, "posts.jsonl", "\n".join(map(json.dumps, posts)))
    write_file(directory, "aliases.csv", "di@x.org,cy@x.org\n")
    write_file(directory, "messages.tsv", "1\tsent/1\t910930020\tGas prices\t138\n")
    write_file(directory, "recipients.tsv", "1\t1\t59\n")
    for name in ("ai", "bicycles"):
        inputs.write_stack_exchange_dump(directory / name, 90, 0)
    generators.generate_campus_stays(40, 4).events.write_csv(directory / "stays.csv")
    dataset = generators.generate_pair_contacts(40, 600, 4, 3)
    calls = dataset.events
    headerless_options = {"separator": " ", "include_header": False}
    calls.select(pl.col("time").dt.epoch("s"), "source", "target").write_csv(
        directory / "contacts.dat", **headerless_options
    )
    calls.select("source", "target").head(50).write_csv(directory / "friendships.txt", **headerless_options)
    calls.write_excel(directory / "calls.xlsx")
    dataset.truth.write_csv(directory / "classes.txt", **headerless_options)
    dataset.truth.write_csv(directory / "people.csv")
    with duckdb.connect(directory / "log.duckdb") as database:
        database.register("input_table", calls).execute("CREATE TABLE calls AS FROM input_table")
    network = tf.read(generators.generate_coauthorship(60, 150, 4).events)
    tf.run(network, shuffles=1, **FAST_STUDY_OPTIONS).save(directory / "results")
    return directory
