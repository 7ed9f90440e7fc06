"""The summary, explanations and export columns of `ties`."""

from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.methods.shared.categories import CLASSES
from tieframe.methods.shared.presentation import (
    CLASS_COLORS,
    TIES_SUBJECT,
    UNTESTED_TIE_REASON,
    describe_untested_ties,
)
from tieframe.methods.strength.outputs import SIGNIFICANCE_LEVEL, StrengthMetadata, StrengthTable
from tieframe.methods.ties.outputs import TiesMetadata, TiesTable
from tieframe.results.presenter import UNORDERED_PAIR_CONDITION, Presenter
from tieframe.results.rich_text import Block, Section, format_count, format_percent, format_shares
from tieframe.results.views import TieDisplayColumn
from tieframe.runtime.session import Session

_MAX_EXPLAINED_TIES = 12
_NULL_MODEL_INVARIANTS = {
    "recast": "each snapshot's expected degrees",
    "events": "each event's size and each node's activity in each snapshot",
    "two-mode": "each snapshot's expected degrees, with ties only between the two kinds of node",
}
_NODE_TIES_SQL = """
SELECT label AS "with", class, active_snapshots AS snapshots, overlap
FROM ties
JOIN names ON node = if(source = $node, target, source)
WHERE $node IN (source, target) AND {is_tested}
ORDER BY snapshots DESC, overlap DESC, label"""
_UNTESTED_TIE_COUNT_SQL = "SELECT count(*) FROM ties WHERE $node IN (source, target) AND mass_only"
_TIE_SQL = f"FROM ties WHERE {UNORDERED_PAIR_CONDITION}"
_TIE_SIGNIFICANCE_SQL = f"FROM tie_strength WHERE {UNORDERED_PAIR_CONDITION}"
_TIE_FEATURES_SQL = """
SELECT
    unnest(['persistence', '{overlap_column}']) AS feature,
    unnest([persistence, {overlap_column}]) AS value,
    unnest($thresholds::DOUBLE[]) AS "social above",
    unnest([p_persistence, p_overlap]) AS "null ties as high",
    if(tf_is_social("null ties as high", $p_rand), 'yes', 'no') AS social
FROM ties
WHERE {pair_condition}"""


class TiesPresenter(Presenter[TiesMetadata]):
    """The presenter of RECAST's tie classes."""

    title = "Ties"
    display_order = 4
    subject = TIES_SUBJECT
    reference = (
        "Vaz de Melo, P. O. S. et al. (2015). RECAST: Telling apart social and random relationships in dynamic "
        "networks. Performance Evaluation 87, 19-36."
    )
    pair_table = TiesTable.TIES
    tie_colors = ("class", CLASS_COLORS)
    tie_color_title = "RECAST class"
    tie_display_columns = (
        TieDisplayColumn(
            "class",
            "RECAST class",
            "RECAST compares a tie with the top ties of random networks: a friend both lasts longer and shares more of "
            "a circle, a bridge only lasts longer, an acquaintance only shares more, and a random tie does neither. "
            "That bar is the same for all ties, so quiet people can have a significant tie whose class is random, and "
            "busy people a lasting one that is not significant.",
        ),
        TieDisplayColumn(
            "mass_only", "mass events only", "A tie that exists only through mass events was not tested at all."
        ),
    )

    @property
    def overlap_column(self) -> str:
        """The name of the overlap column that was tested."""
        return "independent_overlap" if self.metadata.independent_overlap else "overlap"

    @property
    def has_overlap(self) -> bool:
        """Whether a tested tie can have an overlap above 0. In a two-mode network its ends have no common neighbour."""
        return self.metadata.null != "two-mode"

    @property
    def tested_class_shares(self) -> list[float]:
        """The share of each of `CLASSES` among the tested ties. The tables count an untested tie as random."""
        *class_counts, random_count = self.metadata.classes or self.results[TiesTable.CLASS_SHARES]["count"]
        class_counts.append(random_count - self.metadata.mass_only_ties)
        return [count / max(sum(class_counts), 1) for count in class_counts]

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `ties`."""
        metadata = self.metadata
        shares = self.tested_class_shares
        tie_noun = "tested tie" if metadata.mass_only_ties else "tie"
        headline = _format_headline(shares, tie_noun, has_overlap=self.has_overlap)
        if StrengthTable.TIE_STRENGTH in self.results and self.results.get_metadata(StrengthMetadata).significant:
            headline += " Such a tie can still be significant, if its ends are less active than the busiest."
        tested_ties = format_count(metadata.ties - metadata.mass_only_ties, tie_noun)
        section = Section(self.title, question="What kinds of tie are there?", headline=headline).add_blocks(
            f"{tested_ties} at p_rand {metadata.p_rand:g}: {format_shares(CLASSES, shares)}. "
            "p_rand is the share of the ties of a random network that may pass a test."
        )
        if metadata.mass_only_ties:
            section.add_blocks(
                f"{describe_untested_ties(metadata.mass_only_ties)} In the tables such a tie is marked mass_only, and "
                "has the class random."
            )
        network_counts = self.results.manifest.counts
        if metadata.has_shuffled_shares is not False and network_counts["interactions"] > network_counts["events"]:
            section.add_blocks(f"With the events' members shuffled: {self._format_shuffled_shares()}.")
        return [section.add_blocks(*self._describe_thresholds())]

    def _format_shuffled_shares(self) -> str:
        """Return the class shares with shuffled members, or a reference to their table if it is not yet computed."""
        # The shuffle takes as long as the method itself, so printing a summary must not trigger it.
        if not self.results.is_materialized(TiesTable.CLASS_SHARES):
            return f"see the table {TiesTable.CLASS_SHARES}"
        return format_shares(CLASSES, self.results[TiesTable.CLASS_SHARES]["shuffled_share"])

    def _describe_thresholds(self) -> list[str]:
        """Return the paragraphs on the thresholds and the null model, or none if there are no thresholds."""
        metadata = self.metadata
        thresholds = metadata.thresholds
        if thresholds.active_snapshots is None:
            return []
        exclusion = ", without those who were ever in one event with both" if metadata.independent_overlap else ""
        definitions = (
            "A tie lasts (is persistent) if it met in more than "
            f"{format_count(int(thresholds.active_snapshots), 'snapshot')}."
        )
        if self.has_overlap:
            definitions += (
                f" It has a shared circle if its {self.overlap_column.replace('_', ' ')} is above "
                f"{thresholds.overlap:.3g}: that is the share of the two people's other partners whom they have in "
                f"common{exclusion}."
            )
        return [
            self.node_noun.adapt_text(definitions),
            f"Chance is {format_count(metadata.replicas, 'random network')} (replicas) of the null model "
            f"{metadata.null}, which keeps {_NULL_MODEL_INVARIANTS[metadata.null]}. Borderline, so near a limit that "
            f"another seed may give another class: {format_count(metadata.borderline, 'tie')}.",
        ]

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `ties` and its parameters."""
        metadata = self.metadata
        text = (
            f"Ties were classified with RECAST (Vaz de Melo et al., 2015) at p_rand = {metadata.p_rand:g}, against "
            f"{format_count(metadata.replicas, 'null network')} keeping {_NULL_MODEL_INVARIANTS[metadata.null]}."
        )
        if metadata.independent_overlap:
            text += " Overlap counted only the common neighbours who never shared an event with both ends."
        if not self.has_overlap:
            text += " Overlap is 0 in a two-mode network, so only persistence decided the class."
        if metadata.mass_only_ties:
            text += (
                f" Ties that exist only through mass events ({metadata.mass_only_ties:,}) were not tested, and are "
                "left out of the shares of the classes."
            )
        return text

    @override
    def format_tie_color_note(self) -> str:
        """Return the remark that the legend of tie colours adds for `ties`."""
        sentences = []
        if StrengthTable.TIE_STRENGTH in self.results:
            sentences.append("A random tie can still be significant.")
        if self.metadata.mass_only_ties:
            sentences.append("Random includes the untested ties of mass events.")
        return " ".join(sentences)

    @override
    def explain_node(self, session: Session, node: Any) -> Section:
        """Return the section that explains the results of `ties` for the node with id `node`."""
        untested_count = 0
        if self.metadata.mass_only_ties:
            untested_count = session.fetch_frame(_UNTESTED_TIE_COUNT_SQL, node=node).item()
        query = _NODE_TIES_SQL.format(is_tested="NOT mass_only" if untested_count else "true")
        ties = session.fetch_frame(query, node=node)
        if not self.has_overlap:
            ties = ties.drop("overlap")
        section = Section(self.title)
        if untested_count and ties.is_empty():
            return section.add_blocks(f"{format_count(untested_count, 'tie')}, only through mass events: not tested.")
        class_counts = ", ".join(f"{(ties['class'] == name).sum():,} {name}" for name in CLASSES)
        sentences = (
            f"{format_count(ties.height, 'tie')}, by RECAST's class: {class_counts}.",
            describe_untested_ties(untested_count),
            "The most persistent:",
        )
        return section.add_blocks(" ".join(filter(None, sentences)), ties.head(_MAX_EXPLAINED_TIES))

    @override
    def explain_tie(self, session: Session, source: Any, target: Any) -> list[Block]:
        """Return the blocks that explain the results of `ties` for the tie between two node ids."""
        pair = {"source": source, "target": target}
        p_rand = self.metadata.p_rand
        thresholds = self.metadata.thresholds
        tie = session.fetch_frame(_TIE_SQL, **pair).row(0, named=True)
        if tie.get("mass_only"):
            return [f"RECAST class: not tested, as {UNTESTED_TIE_REASON}. The tables list it as random."]
        features = session.fetch_frame(
            _TIE_FEATURES_SQL.format(overlap_column=self.overlap_column, pair_condition=UNORDERED_PAIR_CONDITION),
            p_rand=p_rand,
            thresholds=[thresholds.persistence, thresholds.overlap],
            **pair,
        )
        if not self.has_overlap:
            features = features.filter(feature="persistence")
        mass_clause = ", not counting mass events" if "mass_only" in tie else ""
        borderline_clause = " (borderline: another seed may differ)" if tie["borderline"] else ""
        snapshot_count = self.results.manifest.counts["snapshots"]
        blocks: list[Block] = [
            f"RECAST class: {tie['class']}{borderline_clause}. They met in {tie['active_snapshots']:,} of "
            f"{format_count(snapshot_count, 'snapshot')}{mass_clause}. A feature is social if at most {p_rand:g} of "
            "null ties are as high.",
            features,
        ]
        if StrengthTable.TIE_STRENGTH in self.results:
            test = session.fetch_frame(_TIE_SIGNIFICANCE_SQL, **pair).row(0, named=True)
            disagreement = _describe_disagreement(
                tie["class"],
                is_significant=test["q_value"] < SIGNIFICANCE_LEVEL,
                snapshot_count=tie["active_snapshots"],
                # Results of format 2 have no `encounters`.
                encounter_count=test.get("encounters", tie["active_snapshots"]),
            )
            if disagreement:
                blocks.append(disagreement)
        return blocks

    @override
    def get_tie_columns(self) -> pl.DataFrame:
        """Return `source`, `target` and the columns of `ties` that exports and the report show per tie."""
        return self.results[TiesTable.TIES]


def _format_headline(class_shares: list[float], tie_noun: str, *, has_overlap: bool) -> str:
    """Return the summary's first sentences, from the share of each class in the order of `CLASSES`."""
    friend_share, bridge_share, acquaintance_share, random_share = class_shares
    if random_share == 1:
        overlap_clause = ", or shares more of a circle," if has_overlap else ""
        return (
            f"RECAST's class of every {tie_noun} is random: none lasts longer{overlap_clause} than the top ties of "
            "random networks."
        )
    if has_overlap or friend_share or acquaintance_share:
        social_classes = (
            f"{format_percent(friend_share)} of {tie_noun}s are friends: lasting ties within a shared circle. "
            f"{format_percent(bridge_share)} are bridges: lasting ties without one. "
            f"{format_percent(acquaintance_share)} are acquaintances, who share a circle but seldom meet."
        )
    else:
        social_classes = f"{format_percent(bridge_share)} of {tie_noun}s last longer, and RECAST calls them bridges."
    return (
        f"RECAST's classes set a bar for the whole network, at the top ties of random networks. {social_classes} "
        f"The other {format_percent(random_share)} are under the bar, and RECAST calls them random."
    )


def _describe_disagreement(tie_class: str, *, is_significant: bool, snapshot_count: int, encounter_count: int) -> str:
    """Return why a tie's significance and its class differ, or "" if they agree.

    RECAST tested `snapshot_count`, and significance `encounter_count`, which is 0 if the tie has only mass events.
    """
    is_persistent = tie_class in ("friend", "bridge")
    if is_significant and not is_persistent:
        return (
            "The tie is significant and yet not persistent for RECAST. Significance compares the pair with its own "
            "two ends' activity. RECAST has one bar for all ties, which the busiest pairs of random networks set."
        )
    if is_significant or tie_class == "random":
        return ""
    if not encounter_count:
        return "The class rests on mass events, which an explicit --null includes and significance does not."
    if not is_persistent:
        return "The class rests on their shared partners, which significance does not test."
    if encounter_count < snapshot_count:
        return (
            "The tie is persistent for RECAST and yet not significant. RECAST counts every snapshot, and significance "
            "counts a conversation or a stay once."
        )
    return (
        "The tie is persistent for RECAST and yet not significant. It passes RECAST's one bar for all ties, but not "
        "the test against its own two ends' activity, which allows for the number of ties tested."
    )
