"""The report in Chromium, offline. Any console message or request fails the test."""

from itertools import combinations
from urllib.parse import quote

import polars as pl
import pytest
from lxml import etree
from playwright.sync_api import expect, sync_playwright

import tieframe as tf
from tests.support.helpers import CHROMIUM_PATH, INJECTION_STRINGS, TIMEOUT_SECONDS, build_pair_network
from tieframe.data import sample
from tieframe.pipelines.report import report

pytestmark = pytest.mark.skipif(CHROMIUM_PATH is None, reason="Chromium is not installed")
PHONE_DEVICE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM_PATH, args=["--disable-background-networking"], timeout=0
        )


@pytest.fixture
def open_report(browser):
    problems = []
    contexts = []

    def open_page(path, fragment="", **device):
        contexts.append(browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"], **device))
        page = contexts[-1].new_page()
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: pytest.fail(error.stack))
        local_prefixes = ("data:", "blob:", path.as_uri())
        page.on("request", lambda request: request.url.startswith(local_prefixes) or problems.append(request))
        page.goto(path.as_uri() + fragment)
        page.wait_for_selector("#plot svg")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []


def get_title(page):
    return page.locator("#heading h1")


def get_panel(page, heading):
    return page.locator("#panels section", has=page.get_by_role("heading", name=heading, exact=True))


def search_for(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")


def get_circle_centers(page):
    """Return each node's centre on the screen, in scene order, after the next animation frame."""
    return page.evaluate("""async () => {
        await new Promise(requestAnimationFrame);
        const boxes = [...document.querySelectorAll('#plot circle')].map((element) => element.getBoundingClientRect());
        return boxes.reverse().map((box) => [box.x + box.width / 2, box.y + box.height / 2]);
    }""")


def compute_x_extent(points):
    return max(x for x, _ in points) - min(x for x, _ in points)


def download_file(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()


def test_report_shows_activity_of_person_and_exchange_of_groups(open_report, demo_run, demo_page, full_run, full_page):
    person = "Amber Otter"
    page = open_report(demo_page, f"#person/{quote(person)}")
    periods = demo_run.node_activity.filter(pl.col("events") > 0, node=person).reverse()
    expected_bars = [f"{period}: {events}" for period, events in periods.select("period", "events").rows()]
    assert get_panel(page, "Activity over time").locator("rect title").all_text_contents() == expected_bars
    get_panel(page, "Community").get_by_role("link").first.click()
    exchange = demo_run.group_exchange.filter(group=periods["group"][0]).sort("share", descending=True)
    links = get_panel(page, "Exchange with the others").get_by_role("link")
    expect(links.first).to_have_text(exchange["other_name"][0])

    venue = full_run.group_totals["group"][0]
    page = open_report(full_page, f"#group/{quote(venue)}")
    exchange = full_run.group_exchange.filter(group=venue).sort("share", descending=True, maintain_order=True)
    links = get_panel(page, "Exchange with the others").get_by_role("link")
    assert links.all_text_contents() == exchange["other"].to_list()
    expect(get_panel(page, "Exchange over time").get_by_role("img")).to_be_visible()


def test_report_navigates_between_person_community_and_topic_views(open_report, demo_run, demo_page):
    page = open_report(demo_page)
    person = "Amber Otter"
    page.locator("#findings").get_by_role("link", name=person).click()
    expect(get_title(page)).to_have_text(person)
    assert page.url.endswith("#person/Amber%20Otter")
    query = "SELECT if(source = $person, target, source), strength FROM tie_strength WHERE $person IN (source, target)"
    strengths = dict(demo_run.sql(query, person=person).rows())
    partners = get_panel(page, "Partners, from the strongest")
    partners.get_by_role("button").click()
    partner_names = partners.get_by_role("link").all_text_contents()
    assert sorted(partner_names) == sorted(strengths)
    assert [strengths[name] for name in partner_names] == sorted(strengths.values(), reverse=True)
    expect(page.locator("#plot circle")).to_have_count(1 + min(len(partner_names), 60))
    role = demo_run.node_roles.filter(node=person).row(0, named=True)
    expect(get_panel(page, "Role")).to_contain_text(f"{role['role']}: someone who")
    expect(get_panel(page, "Role")).to_contain_text(f"active in {role['active_snapshots']} snapshots")
    community_names = dict(demo_run.community_lives.select("community", "name").rows())
    expected_history = [
        community_names[community] for community in demo_run.community_history.filter(node=person)["community"]
    ]
    assert get_panel(page, "Communities over time").get_by_role("link").all_text_contents() == expected_history

    get_panel(page, "Communities over time").get_by_role("link").last.click()
    expect(get_panel(page, "Moved in")).to_contain_text(person)
    page.go_back()
    person = next(name for name in partner_names[:8] if name in demo_run.expertise["node"])
    partners.get_by_role("link", name=person).click()
    topic = demo_run.expertise.filter(node=person).sort("p_value")["attribute"][0]
    get_panel(page, "Expertise").get_by_role("link", name=topic).scroll_into_view_if_needed()
    scroll_position = page.evaluate("scrollY")
    get_panel(page, "Expertise").get_by_role("link", name=topic).click()
    expect(get_title(page)).to_have_text(topic)
    expect(get_title(page)).to_be_in_viewport()
    top_expert = demo_run.expertise.filter(attribute=topic).sort("p_value")["node"][0]
    expect(get_panel(page, "Experts").get_by_role("link").first).to_have_text(top_expert)
    page.go_back()
    expect(get_title(page)).to_have_text(person)
    assert page.evaluate("scrollY") == scroll_position
    get_panel(page, "Community").get_by_role("link").first.click()
    members = demo_run.communities.filter(
        pl.col("community") == pl.col("community").filter(pl.col("node") == person).first()
    )
    expect(page.locator("#plot circle")).to_have_count(members.height)
    for _ in range(3):
        page.go_back()
    expect(page.locator("#findings")).to_be_visible()

    page.wait_for_selector("body[data-charts]")
    expect(page.locator("figure[data-chart] svg")).to_have_count(len(demo_run.charts) - 1)
    page.get_by_role("link", name="Methods").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#copy-status")).to_have_text("Copied.")
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#methods-paragraph").text_content()


def test_plot_responds_to_keyboard_and_mouse(open_report, demo_run, demo_page):
    page = open_report(demo_page, "#community/0", viewport={"width": 1280, "height": 500})
    label_boxes = page.evaluate(
        "[...document.querySelectorAll('.node-label')].map((element) => element.getBoundingClientRect().toJSON())"
    )
    assert len(label_boxes) > 10
    for box, other_box in combinations(label_boxes, 2):  # A line of text may share a pixel with the next.
        overlap_x = min(box["right"], other_box["right"]) - max(box["left"], other_box["left"])
        overlap_y = min(box["bottom"], other_box["bottom"]) - max(box["top"], other_box["top"])
        assert overlap_x <= 0 or overlap_y <= 1
    initial = get_circle_centers(page)
    page.press("#plot", "+")
    zoomed = get_circle_centers(page)
    assert compute_x_extent(zoomed) == pytest.approx(1.5 * compute_x_extent(initial), rel=0.01)
    page.press("#plot", "ArrowRight")
    assert get_circle_centers(page)[0][0] < zoomed[0][0] - 30
    page.press("#plot", "0")
    assert get_circle_centers(page) == initial

    page.mouse.move(*initial[0])
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_function("document.getElementById('plot').style.touchAction === 'none'")
    assert page.evaluate("scrollY") == 0
    page.click("#reset")
    page.mouse.move(*initial[0])
    page.mouse.wheel(0, 100)
    page.wait_for_function("scrollY > 0")
    assert compute_x_extent(get_circle_centers(page)) == pytest.approx(compute_x_extent(initial))

    saved_svg = etree.fromstring(download_file(page, page.locator("#save-svg")))
    first_member = get_panel(page, "Members").get_by_role("link").first.text_content()
    assert {first_member, demo_run.community_summary["name"][0]} <= set(saved_svg.itertext())
    assert download_file(page, page.locator("#save-png")).startswith(b"\x89PNG")
    page.mouse.click(*get_circle_centers(page)[0])
    expect(get_title(page)).to_have_text(first_member)
    expect(get_title(page)).to_be_in_viewport()


def test_report_on_phone_handles_touch_and_injection_strings(open_report, full_run, full_page):
    page = open_report(full_page, **PHONE_DEVICE)
    page.wait_for_selector("body[data-charts]")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for file_format, signature in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        assert download_file(
            page, page.locator("figure[data-chart]").first.get_by_text(f"Save {file_format}")
        ).startswith(signature)

    kept = full_run.ties.join(full_run.filtered_ties, on=["source", "target"], how="semi")
    for ties in (full_run.ties, kept):
        expect(page.locator("#caption")).to_contain_text(f"with {ties.height:,} ties")
        expect(page.locator("#legend")).to_contain_text(f"random {(ties['class'] == 'random').sum():,}")
        page.check("#tie-filter")
    page.select_option("#coloring", "role")
    expect(page.locator("#legend")).to_contain_text("brokerage")

    page.locator("#plot").scroll_into_view_if_needed()
    box = page.locator("#plot").bounding_box()
    cdp_session = page.context.new_cdp_session(page)

    def dispatch_touches(*steps):
        y = box["y"] + box["height"] / 2
        for kind, fingers in zip(
            ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"], [*steps, []], strict=True
        ):
            points = [{"x": x, "y": y, "id": finger} for finger, x in enumerate(fingers)]
            cdp_session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    initial = get_circle_centers(page)
    dispatch_touches([170, 230], [150, 250], [140, 260])
    zoomed = get_circle_centers(page)
    assert compute_x_extent(zoomed) == pytest.approx(2 * compute_x_extent(initial), rel=0.1)
    dispatch_touches([200], [230], [260])
    assert get_circle_centers(page)[0][0] > zoomed[0][0] + 30
    page.tap("#reset")
    page.touchscreen.tap(*get_circle_centers(page)[0])
    expect(get_title(page)).to_be_in_viewport()

    for name in INJECTION_STRINGS:
        name = full_run.nodes.filter(pl.col("node").str.starts_with(name[:3]))["node"].item()
        search_for(page, name)
        expect(get_title(page)).to_have_text(name)
        expect(page.locator("#caption")).to_contain_text(name)
        assert page.locator("b").count() == 0
    assert etree.fromstring(download_file(page, page.locator("#save-svg"))).tag.endswith("svg")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_report_of_three_rows_handles_invalid_fragments(open_report, tmp_path):
    page = open_report(
        report(
            tf.run(build_pair_network(("a", "b", 2000), ("b", "c", 2001), ("a", "b", 2002)), replicas=5).save(tmp_path)
        )
    )
    page.wait_for_selector("body[data-charts]")
    expect(page.locator("#caption")).to_have_text("All 3 people, with 2 ties between them.")
    search_for(page, "c")
    expect(page.locator("#caption")).to_have_text("c and 1 partner, with 1 tie between them.")
    for fragment in ("#person/nobody", "#%", "#constructor/x"):
        page.evaluate("fragment => location.hash = fragment", fragment)
        expect(page.locator("#findings")).to_be_visible(visible=fragment != "#person/nobody")


def test_report_over_size_limits_supports_search(open_report, monkeypatch, tmp_path):
    events = pl.read_csv(sample("demo")).with_columns(pl.col("authors").str.split("; "))
    most_active = events["authors"].explode().value_counts().sort("count", "authors", descending=True)["authors"]
    names = [
        "Michael Muller",
        "Michael Müller",
        "Philip S. Yu",
        "Philip Yuan",
        "Susanne Bødker",
        "Jiawei Han",
        "J. Hane",
    ]
    names += [f"{letter}o Wang" for letter in "BCDFGHJKLMNP"]
    events = events.with_columns(pl.col("authors").list.eval(pl.element().replace(most_active[: len(names)], names)))
    results = tf.communities(tf.read(events), algorithms="none").save(tmp_path)
    monkeypatch.setattr("tieframe.results.network_plot.MAX_PLOTTED_NODES", 50)
    monkeypatch.setattr("tieframe.pipelines.report.page_data.MAX_ENTITIES_PER_KIND", 300)
    monkeypatch.setattr("tieframe.pipelines.report.network_data.MAX_TIES", 1000)
    page = open_report(report(results))

    truncation_notice = (
        f"the {results.nodes.height - 300} least active people and {results.community_ties.height - 1000:,} ties"
    )
    expect(page.locator("#findings")).to_contain_text(truncation_notice)
    expect(page.locator("#plot circle")).to_have_count(results.community_summary.height)
    page.mouse.click(*get_circle_centers(page)[0])
    expect(get_title(page)).to_have_text(results.community_summary["name"][0])

    exact_queries = {name: name for name in names[:2]}
    fuzzy_queries = {
        "Philip Yu": names[2],
        "Han, Jiawei": names[5],
        "bodker": names[4],
        "mueller": names[1],
        "Jo Hane": names[6],
    }
    for query, expected_name in (exact_queries | fuzzy_queries).items():
        search_for(page, query)
        expect(get_title(page)).to_have_text(expected_name)
        assert page.url.endswith(quote(expected_name))
    expect(page.locator("#panels")).to_contain_text("This page leaves out")
    match_count = 12 + results.community_summary["name"].str.contains("Wang").sum()
    page.fill("#search", "Wang")
    expect(page.locator("#suggestions")).to_contain_text(f"{match_count} matches")
    page.press("#search", "ArrowUp")
    page.press("#search", "Enter")
    expect(page.locator("#panels tbody tr")).to_have_count(match_count)
    page.fill("#search", "zzz")
    expect(page.locator("#suggestions")).to_contain_text(truncation_notice)
