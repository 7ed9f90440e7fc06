"""The commands. Each opens its input, calls the library function of the same name and prints the summary."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import getdoc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tieframe import api
from tieframe.core import __version__
from tieframe.core.command_options import GENERAL_OPTION_TYPES, AnonymizationOptions, ResourceOptions
from tieframe.core.errors import OptionError
from tieframe.core.method import AnyMethod
from tieframe.core.options import OptionGroup, list_options, parse_list
from tieframe.core.paths import expand_user_path, is_same_file
from tieframe.methods.communities import COMMUNITIES_METHOD
from tieframe.methods.inspect import INSPECT_METHOD
from tieframe.methods.inspect.outputs import InspectTable
from tieframe.methods.roles import ROLES_METHOD
from tieframe.methods.validate import VALIDATE_METHOD
from tieframe.model.options import ReadOptions
from tieframe.pipelines.cli.process import command_context
from tieframe.pipelines.cli.typer_options import with_options

if TYPE_CHECKING:
    from tieframe.results.results import Results


def format_examples(*command_lines: str) -> str:
    """Return the help epilog that shows each of `command_lines` as arguments of `tieframe`."""
    return "\n\n".join(["Example:", *(f"tieframe {line}" for line in command_lines)])


_TYPER_SETTINGS: dict[str, Any] = {"no_args_is_help": True, "add_completion": False, "pretty_exceptions_enable": False}
app = typer.Typer(epilog=format_examples("run papers.bib -o results"), **_TYPER_SETTINGS)
study_app = typer.Typer(
    help="Run one paper's experiment on your own data.", epilog=format_examples("study qa ai/ -o qa"), **_TYPER_SETTINGS
)

InputsArgument = Annotated[
    list[str] | None, typer.Argument(metavar="INPUT", help="Files, directories or globs.", show_default=False)
]
OutputOption = Annotated[
    Path, typer.Option("--output", "-o", metavar="DIR", help="The results directory.", show_default=False)
]
_RESULTS_DIRECTORY = typer.Argument(metavar="DIR", help="A results directory.", show_default=False)
ResultsDirectoryArgument = Annotated[Path, _RESULTS_DIRECTORY]


def _print_version(is_requested: bool) -> None:
    """Print the version and exit, if `--version` was passed."""
    if is_requested:
        typer.echo(f"tieframe {__version__}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Tell which ties in a social network matter, from a log of who met whom and when."""


def _select_keywords(options: Mapping[str, Any], *group_types: type[OptionGroup]) -> dict[str, Any]:
    """Return the options of `group_types`, and the general ones, that the user passed."""
    names = [option.name for option in list_options([*group_types, *GENERAL_OPTION_TYPES])]
    return {name: options[name] for name in names if options[name] not in (None, False)}


def _configure_libraries(resources: ResourceOptions) -> None:
    """Set the environment variables that Polars and OpenBLAS read once, when they are imported."""
    if resources.threads:
        for variable in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ[variable] = str(resources.threads)
    # Polars' allocator retains freed memory for a second. Under a limit, a step can allocate as much again in that
    # time. Without a limit, requesting the same pages from the system repeatedly costs 5% of a run.
    decay = "dirty_decay_ms:5000" if resources.memory_limit is None else "dirty_decay_ms:50,narenas:1"
    os.environ.setdefault("_RJEM_MALLOC_CONF", f"{decay},muzzy_decay_ms:0")


def _prepare_run(options: Mapping[str, Any], output_directory: Path | None) -> None:
    """Configure the libraries, and check the output paths and any key before any long work."""
    _configure_libraries(ResourceOptions.from_mapping(options))
    anonymization = AnonymizationOptions.from_mapping(options)
    if output_directory is not None:
        from tieframe.results.directory import check_writable

        output_directory = expand_user_path(output_directory)
        check_writable(output_directory, is_anonymous=anonymization.anonymize)
    if anonymization.key is not None:
        from tieframe.results.pseudonym_key import validate_anonymization_options

        validate_anonymization_options(anonymization, output_directory)


def _format_key_line(options: Mapping[str, Any]) -> str:
    """Return a line with the path of --key, or "" if it was not passed."""
    if options["key"] is None:
        return ""
    return f"\nThe key, which is not for sharing, is in {expand_user_path(options['key'])}"


def _get_summary_line(documented: object) -> str:
    """Return the first line of an object's docstring."""
    return str(getdoc(documented)).splitlines()[0]


def _register_analysis_command(
    function: "Callable[..., Results]",
    group_types: Sequence[type[OptionGroup]],
    validate_options: Callable[[Mapping[str, Any]], object],
    example_arguments: str,
) -> None:
    """Add the command that reads its inputs, calls `function` with the options of `group_types`, and saves."""
    name = function.__name__

    @app.command(name, help=_get_summary_line(function), epilog=format_examples(f"{name} {example_arguments}"))
    @with_options(*group_types, ReadOptions)
    def run_command(output_directory: OutputOption, inputs: InputsArgument = None, **options: Any) -> None:
        with command_context():
            validate_options(options)
            _prepare_run(options, output_directory)
            network = api.read(inputs, **_select_keywords(options, ReadOptions))
            has_report = function is api.run and "report" not in parse_list(options["skip"])
            if has_report:
                from tieframe.pipelines.report import page, vega

                if options["memory_limit"] is None and options["threads"] != 1:
                    vega.prefetch_vega_bundle()
            results = function(network, **_select_keywords(options, *group_types)).save(output_directory)
            # The report reads the saved tables, and needs the memory.
            del network
            results.run_state = None
            footer = f"Results are in {output_directory}"
            if has_report:
                footer += f". Open {page.report(results)}"
            summary = results.summary()
            footer += _format_key_line(options)
        typer.echo(f"{summary}\n\n{footer}")


def _register_method_commands() -> None:
    """Add `run`, and a command for each method that it includes."""
    _register_analysis_command(api.run, api.RUN_OPTION_TYPES, api.parse_run_options, "papers.bib -o results")
    for method in api.METHODS:
        if method.is_in_default_run:
            function = api.METHOD_FUNCTIONS[method.name]
            validate_options = partial(api.parse_method_options, method)
            _register_analysis_command(function, [method.options_type], validate_options, method.example_arguments)


_register_method_commands()


@app.command(
    help=_get_summary_line(INSPECT_METHOD), epilog=format_examples(f"inspect {INSPECT_METHOD.example_arguments}")
)
@with_options(ReadOptions)
def inspect(
    inputs: InputsArgument = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the parsed events as Parquet.")] = None,
    suggest_aliases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write likely aliases as CSV, to check and pass to --aliases.")
    ] = None,
    **options: Any,
) -> None:
    """Print how the input is read, and write the parsed events or the likely aliases if requested."""
    with command_context():
        _prepare_run(options, None)
        if save and options["key"] and is_same_file(expand_user_path(save), expand_user_path(options["key"])):
            raise OptionError(f"{save}: --save would overwrite the file of --key. Pass another path.")
        if suggest_aliases and options["anonymize"]:
            raise OptionError("--suggest-aliases writes names, and --anonymize hides them. Pass one or the other.")
        if suggest_aliases and suggest_aliases.suffix.lower() not in (".csv", ".xlsx"):
            raise OptionError(f"{suggest_aliases}: --suggest-aliases writes a table. End its name in .csv or .xlsx.")
        network = api.read(inputs, **_select_keywords(options, ReadOptions))
        results = api.inspect(network)
        paragraphs = [str(results.summary())]
        if save:
            network.save(save)
            paragraphs.append(f"The parsed events are in {save}")
        if suggest_aliases:
            results.export(suggest_aliases, InspectTable.LIKELY_ALIASES)
            paragraphs.append(f"The likely aliases are in {suggest_aliases}")
        paragraphs[-1] += _format_key_line(options)
    typer.echo("\n\n".join(paragraphs))


@app.command(
    epilog=format_examples('explain results "Ada Lovelace"', "explain results 17 42", "explain results mining")
)
def explain(
    directory: ResultsDirectoryArgument,
    node: Annotated[
        str,
        typer.Argument(
            metavar="NODE", help="A node's id or label, an attribute, or a community over time.", show_default=False
        ),
    ],
    other_node: Annotated[
        str | None, typer.Argument(metavar="[NODE]", help="The other end of a tie.", show_default=False)
    ] = None,
) -> None:
    """Show what is known of a node, a tie, an attribute or a community, and why."""
    with command_context():
        explanation = api.explain(directory, node, other_node)
    typer.echo(explanation)


@app.command(
    epilog=format_examples(
        "sql results \"FROM ties WHERE class = 'bridge'\" --format csv", "sql --macros > tieframe.sql"
    )
)
def sql(
    directory: Annotated[Path | None, _RESULTS_DIRECTORY] = None,
    query: Annotated[
        str | None, typer.Argument(metavar="[QUERY]", help="Default: standard input.", show_default=False)
    ] = None,
    output_format: Annotated[str, typer.Option("--format", metavar="NAME", help="table, csv or json.")] = "table",
    macros: Annotated[bool, typer.Option("--macros", help="Print the macros, for a plain DuckDB.")] = False,
) -> None:
    """Query the results with DuckDB SQL, or print the macros."""
    if macros:
        from tieframe.sql import build_macro_script

        typer.echo(build_macro_script())
        return
    if directory is not None and query in (None, "-"):
        query = "" if query is None and sys.stdin.isatty() else sys.stdin.read()
    with command_context():
        from tieframe.pipelines.cli.output import OUTPUT_FORMATS, format_query_result

        if directory is None or output_format not in OUTPUT_FORMATS:
            raise OptionError("pass a results directory or --macros, and as --format table, csv or json.")
        query_result = api.open(directory).sql((query or "").strip() or "SHOW TABLES")
        text = format_query_result(query_result, output_format)
    typer.echo(text, nl=False, color=True)


@app.command(epilog=format_examples("report results"))
def report(directory: ResultsDirectoryArgument) -> None:
    """Write DIR/report.html, one file that works offline."""
    with command_context():
        from tieframe.pipelines.report import report as write_report

        report_path = write_report(directory)
    typer.echo(f"Open {report_path}")


@app.command(epilog=format_examples("export results network.gexf", "export results roles.csv --table node_roles"))
def export(
    directory: ResultsDirectoryArgument,
    output_path: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="Ends in .gexf, .graphml, .csv, .parquet or .xlsx.", show_default=False),
    ],
    table: Annotated[str | None, typer.Option(metavar="NAME", help="The table, or for a graph its ties.")] = None,
) -> None:
    """Write a graph for Gephi or Cytoscape, or tables for a spreadsheet."""
    with command_context():
        api.export(directory, output_path, table)
    typer.echo(f"Wrote {output_path}")


def _register_study_command(name: str, method: AnyMethod, help_text: str, example_arguments: str) -> None:
    """Add `study NAME`, which runs that study with the options of `method` and of reading."""

    @study_app.command(name, help=help_text, epilog=format_examples(f"study {name} {example_arguments}"))
    @with_options(method.options_type, ReadOptions)
    def run_command(output_directory: OutputOption, inputs: InputsArgument = None, **options: Any) -> None:
        with command_context():
            api.parse_method_options(method, options)
            _prepare_run(options, output_directory)
            from tieframe.pipelines.studies import STUDIES

            keywords = _select_keywords(options, method.options_type, ReadOptions)
            results = STUDIES[name](inputs or [], **keywords).save(output_directory)
            summary = results.summary()
            footer = f"Results are in {output_directory}{_format_key_line(options)}"
        typer.echo(f"{summary}\n\n{footer}")


_register_study_command(
    "coauthorship",
    VALIDATE_METHOD,
    "Silva et al. on papers: the whole network, and each venue.",
    "venues/*.bib -o sig",
)
_register_study_command(
    "qa",
    ROLES_METHOD,
    "Silva et al. on Q&A sites: minutes, frequent users, each site.",
    "ai/ bicycles/ -o qa",
)
_register_study_command(
    "denoising",
    COMMUNITIES_METHOD,
    "Leão et al. on several networks: each INPUT is one.",
    "dblp.bib mail.mbox -o study",
)
app.add_typer(study_app, name="study")
