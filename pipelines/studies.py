"""Each paper's experiment as one call, on the user's own copy of the data."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from tieframe import api
from tieframe.core.command_options import AnonymizationOptions
from tieframe.core.errors import InputError
from tieframe.core.options import FilePath
from tieframe.methods.communities.outputs import CommunitiesTable
from tieframe.methods.denoise.outputs import DenoiseMetadata, DenoiseTable
from tieframe.methods.roles.outputs import RolesTable
from tieframe.methods.runner import RunState
from tieframe.methods.shared.categories import ROLES
from tieframe.model.anonymization import merge_anonymization_options
from tieframe.model.network import Network
from tieframe.model.options import ReadOptions
from tieframe.model.pseudonyms import PseudonymPrefix, PseudonymRegistry
from tieframe.results.pseudonym_key import open_registry
from tieframe.results.results import Results
from tieframe.runtime.chunked_table import ChunkedTable

MIN_FREQUENT_USER_SNAPSHOTS = 2
"""Silva et al. do not define a frequent user. They report no innocuous node, which takes at least two snapshots."""
_LEVELS = ("node", "interaction")
_PER_NETWORK_TABLES = (
    DenoiseTable.ROUNDS,
    CommunitiesTable.P_RAND_CURVE,
    CommunitiesTable.NETWORK_STATS,
    CommunitiesTable.COMMUNITY_SCORES,
    CommunitiesTable.COMMUNITY_PROFILE,
    CommunitiesTable.COMMUNITY_SIZES,
    CommunitiesTable.AGREEMENT,
    CommunitiesTable.TRUTH_SCORES,
)


def _read_network(data: Any, keywords: Mapping[str, Any]) -> tuple[Network, dict[str, Any]]:
    """Read `data` with those of `keywords` that are read options, and return the network and the other keywords."""
    read_option_names = ReadOptions.get_option_names()
    network = api.read(data, **{name: value for name, value in keywords.items() if name in read_option_names})
    return network, {name: value for name, value in keywords.items() if name not in read_option_names}


def run_coauthorship_study(inputs: Sequence[FilePath], **keywords: Any) -> Results:
    """Run sections 4.2 and 5 of Silva et al.: roles by year, in the whole network and by venue, and their validation.

    A venue is an input file if there are several, and otherwise a value of the column `venue`.
    """
    network, method_keywords = _read_network(inputs, {"snapshot": "year", **keywords})
    group_column = "file" if len(network.provenance.column_mappings) > 1 else "venue"
    results = api.validate(network, **{"by": group_column, "null": "recast", **method_keywords})
    return _add_share_tables(results, "venues")


def run_qa_study(inputs: Sequence[FilePath], **keywords: Any) -> Results:
    """Run section 4.3 of Silva et al.: roles of frequent users by the minute, site by site."""
    network, method_keywords = _read_network(inputs, {"snapshot": "minute", **keywords})
    group_column = "site" if "stackexchange" in network.provenance.formats else "file"
    defaults = {"by": group_column, "min_activity": MIN_FREQUENT_USER_SNAPSHOTS}
    return _add_share_tables(api.roles(network, **(defaults | method_keywords)), "sites")


def _count_group_snapshots(network: Network, group_column: str) -> pl.DataFrame:
    """Return each `group` with the number of `snapshots` from its first event to its last."""
    column = network.resolve_column(group_column, "--by")
    group_snapshots = network.event_log.map_chunks(
        lambda chunk: chunk.select(network.get_event_groups(chunk, column).fill_null("(none)"), "snapshot").unique()
    ).collect()
    return group_snapshots.group_by("group").agg(snapshots=pl.max("snapshot") - pl.min("snapshot") + 1)


def _add_share_tables(results: Results, group_noun: str) -> Results:
    """Add the paper's Tables 1 (sizes) and 2 (shares), and the rows per group behind them (Figures 2 and 3).

    `group_noun` is the plural that names the groups in the tables, for example "venues".
    """
    assert isinstance(results.run_state, RunState)
    network = results.run_state.network
    shares = {
        f"{level}_{role}": pl.col("share").filter(level=level, role=role).first() for level in _LEVELS for role in ROLES
    }
    sizes = {f"{level}s": pl.col("count").filter(level=level).sum() for level in _LEVELS}
    snapshot_counts = _count_group_snapshots(network, results.manifest.options["by"])
    totals = results[RolesTable.ROLE_SHARES].group_by("group", maintain_order=True).agg(**sizes, **shares)
    totals = totals.join(snapshot_counts, on="group", how="left", maintain_order="left")
    groups = totals.drop_nulls("group")
    statistics = {"mean": groups.mean(), "median": groups.median(), "deviation": groups.std()}
    rows_by_label = {f"{groups.height} {group_noun}: {name}": row for name, row in statistics.items()}
    rows_by_label["whole network"] = totals.head(1).with_columns(snapshots=network.timeline.snapshot_count)
    table = pl.concat(
        row.select(pl.lit(label).alias("networks"), pl.exclude("group").cast(pl.Float64))
        for label, row in rows_by_label.items()
    )
    results.run["shown"] = {"The shares, as in Table 2 of Silva et al.": "paper_table_2"}
    return results.with_tables(
        paper_table_1=table.select("networks", "snapshots", *sizes),
        paper_table_2=table.select("networks", *shares),
        groups=groups,
    )


def run_denoising_study(inputs: Sequence[FilePath], **keywords: Any) -> Results:
    """Run section 5 of Leão et al. Each input is one network, which the column `input` of every table names."""
    if not inputs:
        raise InputError("there is no input. Pass a file or a directory for each network.")
    anonymization = merge_anonymization_options(AnonymizationOptions.from_mapping(keywords))
    pseudonym_key = _build_input_key(inputs, anonymization)
    input_names = pseudonym_key["pseudonym" if anonymization.anonymize else "original"]
    keywords.pop("key", None)  # The tables of this study name no node, attribute or group.
    table_parts: dict[str, list[pl.DataFrame]] = {}
    network_manifests = {}
    fingerprints: dict[str, list[dict[str, Any]]] = {}
    for input_name, path in zip(input_names, inputs, strict=True):
        network, method_keywords = _read_network(path, keywords)
        method_keywords = {"null": "recast", "algorithms": "paper", **method_keywords}
        if method_keywords.get("filter") in (None, "auto"):
            method_keywords["filter"] = "recast"
        results = api.communities(network, **method_keywords)
        tables = {str(key): results[key] for key in _PER_NETWORK_TABLES if key in results}
        for name, table in (tables | _build_denoising_tables(results)).items():
            table_parts.setdefault(name, []).append(table.select(pl.lit(input_name).alias("input"), pl.all()))
        network_manifests[input_name] = results.run
        for kind, files in results.compute_fingerprints().items():
            fingerprints.setdefault(kind, []).extend(files)
    manifest = {name: results.run[name] for name in ("format_version", "package_version", "anonymous")}
    manifest |= {"command": "study denoising", **fingerprints, "networks": network_manifests}
    manifest["shown"] = {"Networks": "paper_table_1", "Denoising": "overview"}
    stacked_tables = {
        name: ChunkedTable.from_frame(pl.concat(parts, how="diagonal_relaxed")) for name, parts in table_parts.items()
    }
    study = Results(stacked_tables, manifest, results.limits, api.METHODS)
    study.key = pseudonym_key if anonymization.anonymize else None
    return study


def _build_input_key(inputs: Sequence[FilePath], anonymization: AnonymizationOptions) -> pl.DataFrame:
    """Return a key row per input, and add it to any --key file. Equal file names get their position as a suffix."""
    file_names = [Path(path).name for path in inputs]
    names = [name if file_names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(file_names, 1)]
    key_path = None if anonymization.key is None else Path(anonymization.key)
    with open_registry(key_path, PseudonymRegistry()) as registry:
        return registry.assign_pseudonyms(PseudonymPrefix.STUDY_NETWORK, pl.Series(names))


def _pivot_by_network(scores: pl.DataFrame, measure: str) -> pl.DataFrame:
    """Return one row per `algorithm`, with its `measure` on the `original`, `filtered` and `control` networks."""
    by_algorithm = scores.filter(pl.col("algorithm") != "recommended").group_by("algorithm", maintain_order=True)
    return by_algorithm.agg(
        pl.col(measure).filter(network=name).first().alias(name) for name in ("original", "filtered", "control")
    )


def _build_denoising_overview(results: Results) -> pl.DataFrame:
    """Return one row: the best filter, whether denoising `applied` it, and the mean modularity on each network."""
    metadata = results.get_metadata(DenoiseMetadata)
    # If the default removes nothing, "filtered" is still the best filter's network.
    kept_tie_count = results[CommunitiesTable.NETWORK_STATS].filter(network="filtered")["ties"][0]
    is_applied = kept_tie_count == metadata.ties_kept
    best_trial_p_rand = metadata.trial.p_rand if metadata.trial else None
    best_filter = {
        "p_rand": metadata.p_rand if is_applied else best_trial_p_rand,
        "rounds": metadata.rounds if is_applied else None,
        "ties_kept": kept_tie_count,
        "applied": is_applied,
    }
    modularities = _pivot_by_network(results[CommunitiesTable.COMMUNITY_SCORES], "modularity").drop("algorithm")
    overview = pl.DataFrame([best_filter], schema_overrides={"p_rand": pl.Float64, "rounds": pl.Int64})
    return overview.hstack(modularities.mean().rename(lambda name: f"modularity_{name}"))


def _build_denoising_tables(results: Results) -> dict[str, pl.DataFrame]:
    """Build Leão et al.'s Tables 1 (the network), 6 (changes), 7 (community counts) and 8 (gain against the truth)."""
    network_stats = results[CommunitiesTable.NETWORK_STATS]
    snapshot_count = results.manifest.counts["snapshots"]
    tables = {
        "paper_table_1": network_stats.head(1).select(pl.exclude("network", "^.*_change$"), snapshots=snapshot_count),
        "paper_table_6": network_stats.filter(network="filtered").select("^.*_change$"),
        "paper_table_7": _pivot_by_network(results[CommunitiesTable.COMMUNITY_SCORES], "communities"),
        "overview": _build_denoising_overview(results),
    }
    if CommunitiesTable.TRUTH_SCORES in results:
        truth_scores = pl.concat(
            _pivot_by_network(results[CommunitiesTable.TRUTH_SCORES], measure).with_columns(measure=pl.lit(measure))
            for measure in ("nmi", "rand", "split_join", "ami")
        )
        relative_change = pl.col("filtered") / pl.col("original").replace(0, None) - 1
        tables["paper_table_8"] = truth_scores.with_columns(change=relative_change)
    return tables


STUDIES: Mapping[str, Callable[..., Results]] = {
    "coauthorship": run_coauthorship_study,
    "qa": run_qa_study,
    "denoising": run_denoising_study,
}
"""The function behind each `tieframe study` command."""
