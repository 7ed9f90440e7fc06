"""The summary, explanations, report panel and export columns of `centrality`."""

from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.methods.centrality.outputs import CentralityMetadata, CentralityTable
from tieframe.methods.centrality.parameters import INTERVAL_LEVEL
from tieframe.results.presenter import Presenter
from tieframe.results.rich_text import Section, format_count, format_linked_text, format_list, format_percent
from tieframe.results.views import PERSON_VIEW, Panel
from tieframe.runtime.session import Session

_HEADLINE_NODE_COUNT = 3
_SUMMARY_NODE_COUNT = 5
_MEASURE_COLUMNS = (
    *("weighted_degree", "weighted_betweenness", "weighted_pagerank"),
    *("betweenness_rank", "rank_low", "rank_high", "removal_impact"),
)
INTERVAL_NAME = f"{INTERVAL_LEVEL:.0%} interval"
_DEFINITION = (
    "Betweenness counts the shortest paths between others that pass through someone. Strong ties are short, and a "
    "large event adds little to each of its ties."
)


class CentralityPresenter(Presenter[CentralityMetadata]):
    """The presenter of the weighted centralities."""

    title = "Centrality"
    display_order = 2

    def select_connectors(self, count: int) -> pl.DataFrame:
        """Return up to `count` rows of the highest positive betweenness, with a `name` to display."""
        nodes = self.results[CentralityTable.NODE_CENTRALITY].filter(pl.col("weighted_betweenness") > 0)
        nodes = nodes.sort("weighted_betweenness", "weighted_degree", "node", descending=[True, True, False]).head(
            count
        )
        return nodes.with_columns(name=pl.Series(map(str, self.create_node_links(nodes["node"])), dtype=pl.String))

    @override
    def build_summary(self) -> list[Section]:
        """Return the section of the summary that names the leading connectors."""
        connectors = self.select_connectors(_SUMMARY_NODE_COUNT)
        section = Section(self.title, question="Who connects the network?", headline=self._format_headline(connectors))
        if connectors.is_empty():
            return [section]
        table = connectors.select(
            pl.col("name").alias(self.node_noun.adapt_text("person")),
            pl.col("betweenness_rank").alias("rank"),
            pl.format("{} to {}", "rank_low", "rank_high").alias(INTERVAL_NAME),
            pl.col("partner_count").alias("partners"),
            pl.Series("removal impact", [format_percent(share) for share in connectors["removal_impact"]]),
        )
        definitions = (
            f"{_DEFINITION} The interval is where the rank could lie in another log of the same network. The removal "
            "impact is the share of the network's efficiency that is lost without that person."
        )
        return [section.add_blocks(table, self.node_noun.adapt_text(definitions), self.describe_sampling())]

    def _format_headline(self, connectors: pl.DataFrame) -> str:
        """Return the sentences that name the first of `connectors`, and say how certain the first rank is."""
        if connectors.is_empty():
            return self.node_noun.adapt_text("Nobody stands between two others.")
        leaders = connectors.head(_HEADLINE_NODE_COUNT)
        links = self.create_node_links(leaders["node"])
        lowest_rank = leaders["rank_high"][0]
        return format_linked_text(
            "{} {} most often on the shortest paths between others{}. {} {}.",
            format_list(links),
            "lie" if leaders.height > 1 else "lies",
            ", by an estimate" if leaders["estimated"].any() else "",
            links[0],
            "is clearly first" if lowest_rank == 1 else f"could rank anywhere from 1 to {lowest_rank:,}",
        )

    def describe_sampling(self) -> str:
        """Return the sentence that marks the values as estimates, or an empty string if they are exact."""
        if self.metadata.sources is None:
            return ""
        return (
            f"Betweenness and removal impact are estimates from {format_count(self.metadata.sources, 'sampled source')}"
            ", and the intervals include that error. Pass a higher --sources, or --exact."
        )

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `centrality` and its parameters."""
        metadata = self.metadata
        path_method = "computed exactly"
        if metadata.sources is not None:
            path_method = f"estimated from {format_count(metadata.sources, 'sampled source')}"
        scheme = "a gamma bootstrap of the tie weights"
        if metadata.time_blocks is not None:
            scheme = f"a Bayesian bootstrap of {metadata.time_blocks} blocks of time"
        pooling = f", pooled over {metadata.pool_size} nodes of similar rank" if metadata.pool_size > 1 else ""
        return (
            "For centralities, each pair in an event of n members weighed 1 / (n - 1), and a tie of total weight "
            f"w had the length 1 / ln(1 + w). Betweenness was {path_method}. The {INTERVAL_NAME} of its rank came from "
            f"{scheme} ({format_count(metadata.resamples, 'resample')}{pooling})."
        )

    @override
    def explain_node(self, session: Session, node: Any) -> Section | None:
        """Return the section that gives the centralities of the node with id `node`, each with its rank."""
        rows = session.fetch_frame(
            f"""SELECT
                *,
                count(*) OVER () AS _node_count,
                rank() OVER (ORDER BY weighted_degree DESC) AS _degree_rank,
                rank() OVER (ORDER BY weighted_pagerank DESC) AS _pagerank_rank
            FROM {CentralityTable.NODE_CENTRALITY} QUALIFY node = $node""",
            node=node,
        )
        if rows.is_empty():
            return None
        row = rows.row(0, named=True)
        measures = pl.DataFrame(
            {
                "measure": ["weighted betweenness", "weighted degree", "weighted PageRank"],
                "value": [row["weighted_betweenness"], row["weighted_degree"], row["weighted_pagerank"]],
                "rank": [row["betweenness_rank"], row["_degree_rank"], row["_pagerank_rank"]],
            }
        )
        text = (
            f"Rank {row['betweenness_rank']:,} of {row['_node_count']:,} as a connector ({INTERVAL_NAME}: "
            f"{row['rank_low']:,} to {row['rank_high']:,}), with {format_count(row['partner_count'], 'partner')}."
        )
        if row["removal_impact"] is not None:
            text += (
                f" Without this person, the network loses {format_percent(row['removal_impact'])} of its efficiency."
            )
        return Section(self.title).add_blocks(
            self.node_noun.adapt_text(text), measures, self.describe_sampling() if row["estimated"] else None
        )

    @override
    def build_panels(self) -> list[Panel]:
        """Return the panel that gives a node's rank as a connector."""
        rows = self.results[CentralityTable.NODE_CENTRALITY].select(
            "node",
            rank="betweenness_rank",
            low="rank_low",
            high="rank_high",
            impact=pl.format("{}%", (100 * pl.col("removal_impact")).round_sig_figs(2)),
        )
        template = (
            f"Rank {{rank}} as a connector, with a {INTERVAL_NAME} from {{low}} to {{high}}. "
            "Without this person, the network loses {impact} of its efficiency."
        )
        note = f"{_DEFINITION} {self.describe_sampling()}".strip()
        return [Panel(PERSON_VIEW, self.title, rows, row_template=template, note=note)]

    @override
    def get_node_columns(self) -> pl.DataFrame:
        """Return `node` and the columns of `centrality` that exports show per node."""
        table = self.results[CentralityTable.NODE_CENTRALITY]
        return table.select("node", *_MEASURE_COLUMNS, centrality_estimated="estimated")
