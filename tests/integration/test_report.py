"""The static content of the report, and the network chart."""

import re

import polars as pl
import pytest
from lxml import etree, html

import tieframe as tf
from tests.support.helpers import INJECTION_STRINGS, REPOSITORY_ROOT, build_pair_network, write_file
from tieframe.pipelines.report import report
from tieframe.pipelines.report.page import render_page
from tieframe.pipelines.report.vega import prefetch_vega_bundle
from tieframe.results import palette
from tieframe.results.methods_paragraph import format_methods_paragraph


def test_report_first_screen_states_findings_without_jargon(demo_run, demo_page):
    page = html.parse(demo_page)
    first_screen = " ".join(
        " ".join(
            page.xpath("//div[@class='home intro' or @id='findings']")[index].text_content() for index in (0, 1)
        ).split()
    )
    assert (
        f"{demo_run.nodes.height} people met in {demo_run.events.height:,} papers, from 2005 to 2024." in first_screen
    )
    assert re.search(r"\d+ people split from coral reefs \(\w+\), into kelp forests", first_screen)
    assert re.search(r"Amber Otter moved from glacier ice \(\w+\) to honey bees", first_screen)
    assert "The topic drones spread" in first_screen and "Does filtering the ties help? " in first_screen
    assert "bridges: lasting ties without one" in first_screen
    assert not re.search("p_rand|NMI|AMI|overlap|[Bb]orderline|q_value|[Mm]odularity|node", first_screen)
    summary_text = " ".join(str(demo_run).replace('"', "").split())
    answers = " ".join(element.text_content() for element in page.xpath("//*[@id='findings']//p"))
    assert all(sentence in summary_text for sentence in " ".join(answers.split()).split(". "))


@pytest.mark.parametrize(
    ("term", "definition"),
    [
        ("p_rand", "p_rand is the share"),
        ("NMI", "normalised mutual information"),
        ("AMI", "adjusted mutual information"),
        ("overlap", "the share of the two people's other partners"),
        ("Borderline", "another seed may give another class"),
        ("q_value", "A q_value is"),
        ("odularity", "Modularity says"),
    ],
)
def test_report_defines_term_at_first_use(full_run, full_page, term, definition):
    summary_text = [
        block for section in full_run.summary().sections for block in section.all_blocks if isinstance(block, str)
    ]
    for paragraphs in (summary_text, [element.text_content() for element in html.parse(full_page).iter("p")]):
        assert definition in next(paragraph for paragraph in paragraphs if term in paragraph)


def test_methods_paragraph_states_filters_and_parameters():
    rows = [("a", "b", 1999), ("a", "b", 2001), ("a", "c", 2002), ("a", "x", 2002), ("b", "b", 2003), ("b", "d", 2003)]
    network = build_pair_network(*rows, since=2000, where="target != 'd'", exclude="x", names="exact")
    results = tf.ties(network, replicas=3, p_rand=0.05, seed=4)
    text = format_methods_paragraph(results)
    for fragment in (
        "6 rows",
        "“target != 'd'”",
        "before 2000",
        "“x”",
        "--names exact",
        "seed 4",
        "2 events",
        "3 null",
    ):
        assert fragment in text
    assert len(results.run["left_out"]) >= 3
    assert all(f"{reason}: {entry['rows']}" in text for reason, entry in results.run["left_out"].items())


def test_summary_examples_match_tables(demo_run):
    summary_text = " ".join(str(demo_run).split())
    communities = dict(demo_run.communities.select("node", "community").rows())
    strongest_tie = demo_run.tie_strength.sort("strength").row(-1, named=True)
    assert (
        f"ties: {strongest_tie['source']} with {strongest_tie['target']} (met {strongest_tie['interactions']} times)"
        in summary_text
    )
    node, topic = re.search(r'as (\w+ \w+) does to "(\w+)"', summary_text).groups()
    role = demo_run.node_roles.filter(node=node).row(0, named=True)
    assert (role["relevant"][0], role["highest_count"]) == (topic, demo_run.node_roles["highest_count"].max())
    is_internal = [
        communities[source] == communities[target]
        for source, target, *_ in demo_run.ties.filter(pl.col("class") == "bridge").rows()
    ]
    assert f"{sum(is_internal) / len(is_internal):.1%} of the bridges lie inside one" in summary_text


def test_vega_bundle_is_cached_and_tolerates_unwritable_cache(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr(
        "tieframe.runtime.subprocess_pool.run_in_subprocess", lambda bundle: calls.append(bundle) or "é\r\n"
    )
    for cache_directory, expected_calls in (
        (tmp_path, 1),
        (tmp_path, 1),
        (write_file(tmp_path, "not a directory", ""), 2),
    ):
        monkeypatch.setattr("platformdirs.user_cache_path", lambda name, root=cache_directory: root / name)
        assert (prefetch_vega_bundle.__wrapped__().result(), len(calls)) == ("é\r\n", expected_calls)


def test_report_escapes_injection_strings(full_page):
    assert INJECTION_STRINGS[0] not in full_page.read_text(encoding="utf-8")


def test_palette_node_and_tie_colors_are_disjoint():
    assert not {*palette.GROUP_COLORS} & {palette.BLUE, palette.VERMILION, palette.GREEN, palette.GREY}


@pytest.mark.parametrize("max_plotted_nodes", [500, 50])
def test_network_chart_has_labels_and_legend(demo_run, monkeypatch, tmp_path, max_plotted_nodes):
    monkeypatch.setattr("tieframe.results.network_plot.MAX_PLOTTED_NODES", max_plotted_nodes)
    demo_run.chart("network").save(tmp_path / "network.svg")
    text = " ".join(" ".join(etree.parse(tmp_path / "network.svg").getroot().itertext()).split())
    assert all(name in text for name in demo_run.community_summary["name"])
    assert any(name in text for name in demo_run.nodes["node"]) == (max_plotted_nodes == 500)
    assert ("ties between" if max_plotted_nodes == 50 else "acquaintance") in text


def test_report_renders_format_1_results():
    for directory in (path.parent for path in (REPOSITORY_ROOT / "tests" / "fixtures" / "format-1").rglob("run.json")):
        if tf.open(directory).is_single_network:
            assert "people met in" in render_page(tf.open(directory))


def test_report_is_removed_by_next_run_and_never_overwrites_user_file(tmp_path):
    results = tf.ties(build_pair_network(("a", "b", 2000)), replicas=1)
    path = report(results.save(tmp_path))
    results.save(tmp_path)
    assert not path.exists()
    write_file(tmp_path, "report.html", "mine")
    with pytest.raises(tf.TieframeError, match="did not write this file"):
        report(tmp_path)
