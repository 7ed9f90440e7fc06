"""Generators and writers of large benchmark inputs."""

import numpy as np
import polars as pl

from tieframe.data import generators
from tieframe.kernels.arrays import to_lists

PAPERS_PER_CHUNK = 200_000
POSTS_PER_CHUNK = 50_000


def generate_tagged_pairs(
    event_count, node_count, tag_count, tags_per_event, snapshot_count, seed, *, skew=3, single_source=False
):
    """Return pair events with skewed integer ids and tags. With `single_source`, one extra node sends them all."""
    rng = np.random.default_rng(seed)

    def sample_skewed_ids(count, id_count, exponent):
        return (rng.random(count) ** exponent * id_count).astype(np.int32)

    return pl.DataFrame(
        {
            "source": np.full(event_count, node_count, np.int32)
            if single_source
            else sample_skewed_ids(event_count, node_count, skew),
            "target": sample_skewed_ids(event_count, node_count, skew),
            "snapshot": rng.permutation(event_count) % snapshot_count,
            "tags": to_lists(
                sample_skewed_ids(event_count * tags_per_event, tag_count, 3), np.full(event_count, tags_per_event)
            ),
        }
    )


def generate_office_stays(node_count, seed, day_count=56):
    """Return four stays per node and day, of 10 to 120 minutes between 8:00 and 20:00.

    40% are in the room of the node's team of 12, and the rest in 250 places with Zipf popularity of exponent 0.7.
    """
    rng = np.random.default_rng(seed)
    stay_count = node_count * day_count * 4
    nodes, days = np.divmod(np.arange(stay_count) // 4, day_count)
    popularity = np.arange(1, 251) ** -0.7
    shared_places = rng.choice(250, stay_count, p=popularity / popularity.sum())
    durations = rng.integers(600, 7201, stay_count)
    starts = (19_000 + days) * 86_400 + rng.integers(8 * 3600, 20 * 3600 - durations)
    times = {"start": starts * 1000, "end": (starts + durations) * 1000}
    stays = pl.DataFrame(
        {"user": nodes, "place": np.where(rng.random(stay_count) < 0.4, 250 + nodes // 12, shared_places), **times}
    )
    return stays.with_columns(pl.col(*times).cast(pl.Datetime("ms")))


def generate_group_events(node_count, event_count, event_size, seed):
    """Return events over 30 snapshots. Each draws its members from one group of `5 * event_size` nodes."""
    rng = np.random.default_rng(seed)
    member_offsets = np.argsort(rng.random((event_count, 5 * event_size)))[:, :event_size]
    members = member_offsets + 5 * event_size * rng.integers(node_count // (5 * event_size), size=(event_count, 1))
    return pl.DataFrame(
        {
            "members": to_lists(members.ravel(), np.full(event_count, event_size)),
            "snapshot": np.arange(event_count) % 30,
        }
    )


def write_pairs_csv(path, row_count, seed, *, iso_times=False, node_count=None):
    """Write contacts with text ids, and with times as Unix seconds or ISO text."""
    node_count = node_count or row_count // 20
    group_count = max(node_count // 100, 1)
    dataset = generators.generate_pair_contacts(node_count, row_count, group_count, 365, repeat_fraction=0.3, seed=seed)
    time = pl.col("time") if iso_times else pl.col("time").dt.epoch("s")
    endpoints = (("user" + pl.col(column).cast(pl.String)).alias(column) for column in ("source", "target"))
    dataset.events.with_columns(*endpoints, time).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return path


def iter_paper_chunks(record_count, seed):
    """Yield chunks of papers with about as many words, authors and fields as dblp's records."""
    for start in range(0, record_count, PAPERS_PER_CHUNK):
        size = min(PAPERS_PER_CHUNK, record_count - start)
        papers = generators.generate_coauthorship(
            max(record_count // 2, 100), size, 50, vocabulary_size=500_000, seed=seed + start
        ).events
        yield papers.with_columns(key=pl.format("conf/venue/Paper{}", pl.int_range(start, start + size)))


def write_lines(path, header, chunks, footer=""):
    """Write `header`, each string of each Series in `chunks` as a line, and `footer`."""
    with path.open("w", encoding="utf-8") as file:
        file.write(header)
        for lines in chunks:
            file.write(lines.str.join("\n").item() + "\n")
        file.write(footer)
    return path


def format_authors(template, separator):
    """Return an expression that formats each author with `template` and joins them with `separator`."""
    return pl.col("authors").list.eval(pl.format(template, pl.element())).list.join(separator)


def write_dblp_xml(path, record_count, seed):
    record = pl.format(
        '<inproceedings mdate="2020-01-01" key="{}">\n{}\n<title>{}.</title>\n<pages>1-10</pages>\n<year>{}</year>\n'
        "<booktitle>{}</booktitle>\n<ee>https://example.org/10.1000/{}</ee>\n<crossref>conf/venue/all</crossref>\n"
        "<url>db/{}.html</url>\n</inproceedings>",
        *("key", format_authors("<author>Name {}</author>", "\n"), "title", "year", "venue", "key", "key"),
    ).str.replace_all("Name author-10", "Ren&eacute; author-10", literal=True)
    header = '<?xml version="1.0" encoding="ISO-8859-1"?>\n<!DOCTYPE dblp SYSTEM "dblp.dtd">\n<dblp>\n'
    return write_lines(
        path, header, (chunk.select(record).to_series() for chunk in iter_paper_chunks(record_count, seed)), "</dblp>\n"
    )


def write_bibtex(path, record_count, seed):
    entry = pl.format(
        "@article<{},\n  author = <{}>,\n  title = <{}>,\n  year = <{}>,\n  journal = <{}>,\n  pages = <1--10>\n>",
        *("key", format_authors("Name {}", " and "), "title", "year", "venue"),
    ).str.replace_many({"<": "{", ">": "}"})
    return write_lines(path, "", (chunk.select(entry).to_series() for chunk in iter_paper_chunks(record_count, seed)))


def write_pubmed_xml(path, record_count, seed):
    record = pl.format(
        "<PubmedArticle><MedlineCitation><PMID>{}</PMID><Article><Journal><JournalIssue><PubDate><Year>{}</Year>"
        "</PubDate></JournalIssue><Title>{}</Title></Journal><ArticleTitle>{}</ArticleTitle><AuthorList>{}</AuthorList></Article>"
        "</MedlineCitation></PubmedArticle>",
        pl.col("key").str.extract(r"\d+", 0).cast(pl.Int64) + 1,
        *(
            "year",
            "venue",
            "title",
            format_authors("<Author><LastName>{}</LastName><ForeName>A</ForeName></Author>", ""),
        ),
    )
    chunks = (chunk.select(record).to_series() for chunk in iter_paper_chunks(record_count, seed))
    return write_lines(path, "<PubmedArticleSet>\n", chunks, "</PubmedArticleSet>\n")


def write_openalex_jsonl(path, record_count, seed):
    author = pl.struct(author=pl.struct(id=pl.element(), display_name="Name " + pl.element()))
    works = pl.concat(iter_paper_chunks(record_count, seed)).select(
        "title", id="key", publication_year="year", authorships=pl.col("authors").list.eval(author)
    )
    works.write_ndjson(path)
    return path


def write_mbox(path, record_count, seed):
    message = pl.format(
        "From x Mon Jan  1 00:00:00 2024\nFrom: {}@example.org\nTo: {}\nDate: 1 Jan {} 10:00:00 +0000\nSubject: "
        "{}\n\nHello\n",
        *(pl.col("authors").list.first(), format_authors("{}@example.org", ", "), "year", "title"),
    )
    return write_lines(path, "", (chunk.select(message).to_series() for chunk in iter_paper_chunks(record_count, seed)))


def write_stack_exchange_dump(directory, record_count, seed):
    """Write posts of 120 words in paragraphs with a code block, two answers per question, and a comment per post."""
    directory.mkdir()
    words = generators.generate_pseudowords(np.arange(50_000))

    def iter_row_chunks(template, word_count):
        for start in range(0, record_count, POSTS_PER_CHUNK):
            rng = np.random.default_rng([seed, start, word_count])
            size = min(POSTS_PER_CHUNK, record_count - start)
            text = words.gather((rng.random(size * word_count) ** 4 * len(words)).astype(np.int32))
            table = pl.DataFrame(
                {
                    "id": np.arange(start, start + size) + 1,
                    "user": (rng.random(size) ** 3 * record_count / 5).astype(np.int32),
                    "date": pl.Series(1_500_000_000_000 + rng.integers(10**11, size=size)).cast(pl.Datetime("ms")),
                    "text": text.reshape((size, word_count)).arr.join(" "),
                }
            )
            yield table.with_columns(pl.col("date").dt.to_string("%Y-%m-%dT%H:%M:%S%.3f")).select(template).to_series()

    position = (pl.col("id") - 1) % 3
    type_attributes = pl.when(position == 0).then(pl.lit('PostTypeId="1" Title="How to" Tags="|one|two|"'))
    type_attributes = type_attributes.otherwise(pl.format('PostTypeId="2" ParentId="{}"', pl.col("id") - position))
    body = pl.col("text").str.replace_all(r"(\bk[ai]\w+) ", "$1.&lt;/p&gt;&#xA;&lt;p&gt;")
    post = pl.format(
        '<row Id="{}" {} CreationDate="{}" Score="1" OwnerUserId="{}" '
        'Body="&lt;p&gt;{}&lt;/p&gt;&#xA;&lt;pre&gt;&lt;code&gt;'
        'x = 1&#xA;&lt;/code&gt;&lt;/pre&gt;" CommentCount="1" />',
        *("id", type_attributes, "date", "user", body),
    )
    comment = pl.format(
        '<row Id="{}" PostId="{}" Score="0" Text="{}" CreationDate="{}" UserId="{}" />',
        "id",
        "id",
        "text",
        "date",
        "user",
    )
    write_lines(directory / "Posts.xml", "<posts>\n", iter_row_chunks(post, 120), "</posts>\n")
    write_lines(directory / "Comments.xml", "<comments>\n", iter_row_chunks(comment, 20), "</comments>\n")
    return directory
