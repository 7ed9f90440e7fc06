"""Renders the template `page.html` with its data, styles and scripts inlined, and writes it as the report."""

import re
from functools import partial
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment
from markupsafe import Markup

from tieframe import api
from tieframe.core.errors import ResultsError
from tieframe.core.options import FilePath
from tieframe.pipelines.report.page_data import build_page_data
from tieframe.pipelines.report.vega import prefetch_vega_bundle
from tieframe.results.charts import VegaSpec, get_available_charts
from tieframe.results.directory import commit_files
from tieframe.results.manifest import RunManifest
from tieframe.results.methods_paragraph import format_methods_paragraph
from tieframe.results.network_plot import NetworkPlot
from tieframe.results.node_noun import NodeNoun
from tieframe.results.presenter import Presenter, get_presenters_in_reading_order
from tieframe.results.results import Results
from tieframe.results.rich_text import Link, Section, format_count, render_blocks_html, render_text_html
from tieframe.results.summary import build_input_section, build_rejected_rows_table, build_table_and_note_sections
from tieframe.results.views import resolve_view_kind
from tieframe.runtime import memory
from tieframe.runtime.progress import track_stage, track_task

REPORT_FILENAME = "report.html"

_SCRIPT_NAMES = (
    "dom",
    "data",
    "scenes",
    "styles",
    "renderer",
    "plot-controller",
    "time-series",
    "views",
    "search",
    "charts",
    "router",
)
"""The scripts are concatenated in this order into one module, so they share a scope."""
_SCRIPT_COMMENT_PATTERN = re.compile(r"^ *(?:/\*\*(?s:.*?)\*/|//.*)\n", re.MULTILINE)
"""Matches a JSDoc or line comment that starts a line."""
_RESPONSIVE_CHART_PROPERTIES = {"width": "container", "autosize": {"type": "fit-x", "contains": "padding"}}
_SUMMARIES_PROGRESS_WEIGHT = 0.2
"""The fraction of the time that writing a report takes."""


class _MethodContent(NamedTuple):
    """What one method contributes to the home view."""

    presenter: Presenter[Any]
    sections: list[Section]
    chart_specs: dict[str, VegaSpec]


def report(results: Results | FilePath) -> Path:
    """Write `report.html` into a results directory, and return its path.

    Args:
        results: Saved results, or their directory.

    Raises:
        ResultsError: The results are not saved, or are a study of several networks.
    """
    opened_results = results if isinstance(results, Results) else api.open(results)
    directory = opened_results.directory
    if directory is None:
        raise ResultsError("a report is written into a results directory. Call .save(directory) first.")
    if not opened_results.is_single_network:
        raise ResultsError("a report is of one network. Run the command on each input separately.")
    memory.release_memory(opened_results.limits)
    with track_task("writing the report"):
        page = render_page(opened_results)
        writers = {REPORT_FILENAME: lambda path: path.write_text(page, encoding="utf-8")}
        commit_files(directory, writers, opened_results.run, opened_results.limits, append=True)
    return directory / REPORT_FILENAME


def render_page(results: Results) -> str:
    """Return the complete HTML of the report on a single network."""
    vega_bundle = prefetch_vega_bundle()
    with track_stage("findings and charts", _SUMMARIES_PROGRESS_WEIGHT):
        methods = [_build_method_content(presenter) for presenter in get_presenters_in_reading_order(results)]
    noun = NodeNoun.from_manifest(results.manifest)
    template = _create_environment(noun).from_string(_read_asset("page.html"))
    return template.render(
        title=_format_title(results.manifest),
        input_section=build_input_section(results).add_blocks(build_rejected_rows_table(results)),
        sections_by_question=_group_sections_by_question(methods),
        methods=methods,
        note_sections=build_table_and_note_sections(results),
        chart_specs={name: spec for method in methods for name, spec in method.chart_specs.items()},
        page_data=build_page_data(NetworkPlot(results)),
        methods_paragraph=format_methods_paragraph(results),
        version=results.manifest.package_version,
        stylesheet=Markup(_read_asset("page.css")),
        vega_bundle=Markup(vega_bundle.result()),
        script=Markup(_bundle_scripts()),
    )


def _build_method_content(presenter: Presenter[Any]) -> _MethodContent:
    """Return a method's summary, and its available charts sized to the width of their container."""
    sections = presenter.build_summary()
    chart_specs = {
        name: chart.build_spec(presenter) | _RESPONSIVE_CHART_PROPERTIES
        for name, chart in get_available_charts(presenter).items()
    }
    return _MethodContent(presenter, sections, chart_specs)


def _format_title(manifest: RunManifest) -> str:
    """Return the name of the largest input file, with the number of any others."""
    if not manifest.inputs:
        return "a table"
    name = max(manifest.inputs, key=lambda file: file["bytes"])["name"]
    other_count = len(manifest.inputs) - 1
    return f"{name} and {format_count(other_count, 'more file')}" if other_count else name


def _group_sections_by_question(methods: list[_MethodContent]) -> dict[str, list[Section]]:
    """Return the sections that have a `headline`, grouped by question, in the display order of their methods.

    A question that two methods answer has their answers in that order too.
    """
    sections_by_question: dict[str, list[Section]] = {}
    for method in sorted(methods, key=lambda method: method.presenter.display_order):
        for section in method.sections:
            if section.headline:
                sections_by_question.setdefault(section.question, []).append(section)
    return sections_by_question


def _create_environment(noun: NodeNoun) -> Environment:
    """Return a Jinja environment with autoescaping, compact JSON, and filters that render rich text."""
    environment = Environment(autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False, "allow_nan": False}
    render_anchor = partial(_render_anchor, noun=noun)
    environment.filters["render_text"] = lambda text: Markup(render_text_html(text, render_anchor))
    environment.filters["render_blocks"] = lambda blocks: Markup(render_blocks_html(blocks, render_anchor))
    return environment


def _render_anchor(link: Link, noun: NodeNoun) -> str:
    """Return a link as an anchor to the URL fragment of its view, `#kind/key`."""
    kind = resolve_view_kind(link.kind, noun)
    return f'<a href="#{quote(kind, safe="")}/{quote(str(link.key), safe="")}">{escape(link.text)}</a>'


def _read_asset(filename: str) -> str:
    """Return the text of a file of this package."""
    return files(__package__).joinpath(filename).read_text(encoding="utf-8")


def _bundle_scripts() -> str:
    """Return the page's scripts concatenated, without their comments."""
    return _SCRIPT_COMMENT_PATTERN.sub("", "\n".join(_read_asset(f"{name}.js") for name in _SCRIPT_NAMES))
