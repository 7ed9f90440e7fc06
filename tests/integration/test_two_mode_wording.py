"""No text about a two-mode network calls its nodes people, as some of them are items."""

import json
import re

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import tieframe as tf
from tests.support.helpers import CHROMIUM_PATH
from tieframe.results.charts import get_available_charts
from tieframe.results.methods_paragraph import format_methods_paragraph
from tieframe.results.presenter import get_presenters

PERSON_PATTERN = re.compile(r"(?:people|person|someone|everyone|nobody).{0,40}", re.IGNORECASE)
GROUP_COUNT = 4
USERS_PER_GROUP = 12
ITEMS_PER_GROUP = 8
YEAR_COUNT = 24


def generate_ratings():
    """Return tagged ratings by groups of users, each with its own items. Three users change group halfway."""
    rng = np.random.default_rng(0)
    rows = []
    for year in range(YEAR_COUNT):
        for user in range(GROUP_COUNT * USERS_PER_GROUP):
            group = 1 if user < 3 and year >= YEAR_COUNT // 2 else user // USERS_PER_GROUP
            for item in {user % ITEMS_PER_GROUP, *rng.integers(ITEMS_PER_GROUP, size=2).tolist()}:
                tags = [f"genre{group}", f"tag{user if rng.random() < 0.5 else rng.integers(60)}"]
                rows.append((f"u{user}", f"i{group * ITEMS_PER_GROUP + item}", 2000 + year, tags))
    return pl.DataFrame(rows, schema=["user", "item", "year", "tags"], orient="row")


def read_ratings(ratings):
    return tf.read(ratings, source="user", target="item", bipartite=True)


@pytest.fixture(scope="module")
def two_mode_run(tmp_path_factory):
    results = tf.run(
        read_ratings(generate_ratings()), threads=1, replicas=10, shuffles=1, algorithms="louvain", repeats=1
    )
    return results.save(tmp_path_factory.mktemp("two_mode"))


def test_summary_and_methods_paragraph_do_not_mention_people(two_mode_run):
    text = " ".join(f"{two_mode_run} {format_methods_paragraph(two_mode_run)}".split())
    assert PERSON_PATTERN.findall(text) == []
    assert "circle if" not in text
    assert "Overlap is 0 in a two-mode network" in text


@pytest.mark.parametrize("names", [("u0",), ("i0",), ("u0", "i0"), ("genre0",)])
def test_explain_does_not_mention_people(two_mode_run, names):
    assert PERSON_PATTERN.findall(str(two_mode_run.explain(*names))) == []


def test_chart_specs_do_not_mention_people(two_mode_run):
    specs = [two_mode_run.chart("network").to_dict()]
    for presenter in get_presenters(two_mode_run):
        specs += [chart.build_spec(presenter) for chart in get_available_charts(presenter).values()]
    assert PERSON_PATTERN.findall(json.dumps(specs)) == []


def test_presentation_preserves_user_data_that_mentions_people():
    ratings = generate_ratings().with_columns(tags=pl.col("tags").list.eval(pl.element().replace("genre0", "people")))
    results = tf.expertise(read_ratings(ratings), threads=1)
    assert "Experts on people" in str(results.explain("people"))
    assert '"attribute": "people"' in json.dumps(results.chart("spread", about="people").to_dict())


@pytest.mark.skipif(CHROMIUM_PATH is None, reason="Chromium is not installed")
def test_report_views_do_not_mention_people(two_mode_run):
    path = tf.report(two_mode_run)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM_PATH, args=["--disable-background-networking"], timeout=0
        )
        page = browser.new_context(offline=True).new_page()
        page.goto(path.as_uri())
        page.wait_for_selector("#plot svg")
        page_data = json.loads(page.text_content("#page-data"))
        assert PERSON_PATTERN.findall(json.dumps(page_data | {"arrays": None})) == []
        fragments = ["", "node", "search/i1", "node/unknown"]
        fragments += [f"{kind}/{(entry['keys'] or entry['names'])[0]}" for kind, entry in page_data["kinds"].items()]
        for fragment in fragments:
            page.goto(f"{path.as_uri()}#{fragment}")
            # The markup includes link targets and accessible labels.
            assert PERSON_PATTERN.findall(page.inner_html("header") + page.inner_html("main")) == [], fragment
        page.goto(path.as_uri())
        link = page.locator("#findings a[href^='#node/']").first
        name = link.text_content()
        link.click()
        assert page.text_content("#heading h1") == name
