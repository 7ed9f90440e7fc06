"""Select the keywords or phrases that say what a community's events are about."""

from dataclasses import dataclass

import polars as pl

from tieframe.ingest.inference.lists import parse_lists_with_syntax
from tieframe.methods.shared.partitioning import parameters
from tieframe.methods.shared.partitioning.phrases import PhraseIndex, fold_spelling, strip_reply_prefixes
from tieframe.model.column_mapping import find_column_by_aliases
from tieframe.model.network import EXTRA_COLUMN_PREFIX, Network
from tieframe.model.pseudonyms import PseudonymPrefix

_SUBJECT_SCHEMA = {"community": pl.Int64, "subject": pl.String}
_KEYWORD_COLUMN_ALIASES = ("authorkeywords", "keywords", "tags")
_TEXT_COLUMN_ALIASES = ("title", "subject", "text")
_UNSPACED_SCRIPT_PATTERN = r"[\p{Han}\p{Katakana}]"


@dataclass(frozen=True)
class CommunityEvents:
    """The events that count for each community. An `event` is a row index of the event log."""

    events: pl.DataFrame
    """One row per `event` and `community`, with the list of the event's `nodes` that are in the community."""
    sizes: pl.DataFrame
    """One row per `community`, with its `member_count`."""

    def exclude_communities(self, table: pl.DataFrame) -> "CommunityEvents":
        """Return the events of the communities that `table` does not list."""
        return CommunityEvents(self.events.join(table, on="community", how="anti"), self.sizes)


def select_subjects(network: Network, community_events: CommunityEvents) -> pl.DataFrame:
    """Return the `subject` of each `community` that has one: from keywords or tags, or else from the events' text."""
    subjects = pl.DataFrame(schema=_SUBJECT_SCHEMA)
    texts = _collect_texts(network)
    for uses in (_collect_keywords(network), _collect_tags(network, has_text=texts is not None)):
        if uses is not None and not uses.is_empty():
            subjects.vstack(
                _select_keywords(network, community_events.exclude_communities(subjects), uses), in_place=True
            )
    remaining_events = community_events.exclude_communities(subjects)
    if texts is None or remaining_events.events.is_empty():
        return subjects
    return pl.concat([subjects, _select_phrases(network, remaining_events, texts)])


def _has_saved_words(network: Network) -> bool:
    """Return whether `network` was read from the output of `Network.save`, whose tags may be the words of a text."""
    mappings = network.provenance.column_mappings.values()
    is_saved = all(mapping.has_sender and mapping.tags and not mapping.text for mapping in mappings)
    return is_saved and not network.vocabulary.cast(pl.String).str.contains("[ -]").any()


def _collect_texts(network: Network) -> pl.Series | None:
    """Return the text from which each event's attributes were extracted, or None if no event has any."""
    schema = next(iter(network.event_log)).schema
    columns = {f"{EXTRA_COLUMN_PREFIX}{mapping.text}" for mapping in network.provenance.column_mappings.values()}
    if _has_saved_words(network):
        columns.add(str(find_column_by_aliases(schema, _TEXT_COLUMN_ALIASES)))
    text_columns = sorted(name for name in columns if schema.get(name) in (pl.String, pl.Categorical))
    if not text_columns:
        return None
    text = strip_reply_prefixes(pl.coalesce(pl.col(text_columns).cast(pl.String))).str.head(parameters.MAX_TEXT_LENGTH)
    return pl.concat(chunk.select(text=text) for chunk in network.event_log).to_series().fill_null("")


def _collect_keywords(network: Network) -> pl.DataFrame | None:
    """Return one row per `event` and `spelling` in the input's extra column of keywords or tags, if it has one."""
    extra_columns = [name for name in next(iter(network.event_log)).columns if name.startswith(EXTRA_COLUMN_PREFIX)]
    column = find_column_by_aliases(extra_columns, _KEYWORD_COLUMN_ALIASES)
    if column is None:
        return None
    cells = pl.concat(chunk[column] for chunk in network.event_log)
    keywords, _ = parse_lists_with_syntax(cells.cast(pl.String) if cells.dtype == pl.Categorical else cells, None)
    uses = keywords.cast(pl.List(pl.String)).to_frame("spelling").with_row_index("event").explode("spelling")
    return uses.with_columns(pl.col("spelling").str.strip_chars(" *.")).filter(pl.col("spelling") != "")


def _collect_tags(network: Network, *, has_text: bool) -> pl.DataFrame | None:
    """Return one row per `event` and `spelling` of a tag, or of a word in a script that has no spaces."""
    if network.vocabulary.is_empty():
        return None
    codes = pl.int_range(len(network.vocabulary), dtype=pl.Int32, eager=True)
    vocabulary = network.vocabulary.cast(pl.String)
    if network.is_anonymous:  # Only --keep-tags leaves attributes that are not pseudonyms.
        codes = codes.filter(~vocabulary.str.contains(rf"^{PseudonymPrefix.ATTRIBUTE}-\w+$"))
    else:
        is_tag = codes.is_in(network.provenance.tag_codes.cast(pl.Int32).implode())
        is_tag &= not (has_text and _has_saved_words(network))
        codes = codes.filter(is_tag | vocabulary.str.contains(_UNSPACED_SCRIPT_PATTERN))
    if codes.is_empty():
        return None
    attributes = pl.concat(chunk.select("attributes") for chunk in network.event_log)
    uses = attributes.with_row_index("event").explode("attributes").filter(pl.col("attributes").is_in(codes.implode()))
    return uses.select("event", spelling=vocabulary.gather(uses["attributes"]))


def _select_keywords(network: Network, community_events: CommunityEvents, uses: pl.DataFrame) -> pl.DataFrame:
    """Return the subjects that consist of keywords, of which `uses` has one row per `event` and `spelling`."""
    spellings = uses.group_by("spelling").len().sort("len", "spelling", descending=True)
    folded = fold_spelling(pl.col("spelling")).str.replace_all("-", " ", literal=True)
    spellings = spellings.with_columns(term=folded.rank("dense"))
    uses = uses.join(spellings, on="spelling").select("event", "term", text="event", is_word=False, is_proper=False)
    candidates = _rank_candidates(community_events, uses.unique(), network.event_log.row_count)
    return _combine_terms(community_events, candidates, spellings.unique("term", keep="first").drop("len"))


def _select_phrases(network: Network, community_events: CommunityEvents, texts: pl.Series) -> pl.DataFrame:
    """Return the subjects that consist of phrases of `texts`, which has one item per event."""
    is_inside = pl.col("event").is_in(community_events.events["event"].implode())
    events = texts.to_frame("content").with_row_index("event").with_columns(is_inside=is_inside)
    events = events.group_by("content").agg("event", pl.any("is_inside"))
    background = events.filter(~pl.col("is_inside")).sort("content")
    background = background.gather_every(1 + background.height // parameters.MAX_BACKGROUND_TEXTS)
    events = pl.concat([events.filter("is_inside"), background])
    index = PhraseIndex.from_texts(network, events["content"], events["event"].list.len())
    uses = index.occurrences.select("text", "term", "is_proper", is_word=pl.col("word_count") == 1).unique(
        ["text", "term"]
    )
    uses = uses.with_columns(events["event"].gather(uses["text"])).explode("event")
    candidates = _rank_candidates(community_events, uses, int(events["event"].list.len().sum()))
    return _combine_terms(community_events, candidates, index.spell_terms(candidates["term"].unique()))


def _rank_candidates(community_events: CommunityEvents, uses: pl.DataFrame, total_event_count: int) -> pl.DataFrame:
    """Return the terms that are frequent in a community and rare outside it.

    A term's score is the number of the community's events that have it, times the logarithm of its lift.

    Args:
        community_events: The events of the communities to name.
        uses: One row per `event` and `term`, with the index of the event's `text`, whether the term `is_word`,
            as opposed to a keyword or a longer phrase, and whether it `is_proper`.
        total_event_count: The number of events that were searched for terms.

    Returns:
        One row per `community`, `term` and `event` that has it, with `is_common_noun` and the term's `rank`, from 0.
    """
    events = community_events.events.select("event", "community")
    event_counts = events.group_by("community").len("event_count")
    total_counts = uses.group_by("term").agg(pl.first("is_word", "is_proper"), total_count=pl.len())
    uses = uses.drop("is_word", "is_proper").join(events, on="event")
    use_count = pl.col("use_count").cast(pl.Int64)
    event_count = pl.col("event_count").cast(pl.Int64)
    share = use_count / event_count
    terms = uses.group_by("community", "term").len("use_count").join(event_counts, on="community")
    terms = terms.filter(
        share >= parameters.MIN_TERM_EVENT_FRACTION,
        (use_count >= parameters.MIN_TERM_TEXTS) | (share >= parameters.DOMINANT_TERM_FRACTION),
    )
    outside_share = (pl.col("total_count") - use_count) / (total_event_count - event_count)
    lift = (share / outside_share).fill_nan(0)
    is_frequent = (share >= parameters.MIN_WORD_EVENT_FRACTION) & (use_count >= parameters.MIN_TERM_TEXTS)
    terms = terms.join(total_counts, on="term").filter(
        lift >= parameters.MIN_TERM_LIFT, ~pl.col("is_word") | is_frequent
    )
    uses = uses.join(terms, on=["community", "term"], how="semi")
    # A long thread, or a report that is sent daily, is one text.
    text_counts = uses.group_by("community", "term").agg(text_count=pl.n_unique("text"))
    terms = terms.join(text_counts, on=["community", "term"])
    min_text_count = (parameters.MIN_TERM_EVENT_FRACTION * event_count).clip(parameters.MIN_TERM_TEXTS)
    terms = terms.filter((pl.col("text_count") >= min_text_count) | (share >= parameters.DOMINANT_TERM_FRACTION))
    weight = pl.when("is_word").then(parameters.SINGLE_WORD_WEIGHT).otherwise(1)
    score = weight * use_count * lift.clip(upper_bound=parameters.MAX_TERM_LIFT).log()
    terms = terms.sort(score.round(parameters.G_STATISTIC_DECIMALS), "total_count", "term", descending=True)
    terms = terms.select(
        "community",
        "term",
        is_common_noun=pl.col("is_word") & ~pl.col("is_proper"),
        rank=pl.int_range(pl.len()).over("community"),
    )
    terms = terms.filter(pl.col("rank") < parameters.MAX_CANDIDATE_TERMS)
    return uses.drop("text").join(terms, on=["community", "term"])


def _combine_terms(
    community_events: CommunityEvents, candidates: pl.DataFrame, spellings: pl.DataFrame
) -> pl.DataFrame:
    """Return each community's `subject`: the best one or two terms that cover enough of its events and members.

    Two terms share no word. A term stands alone if it covers `SUFFICIENT_TERM_FRACTION`, or if no second one fits.
    """
    terms = (
        candidates.group_by("community", "term", "rank", "is_common_noun").len("use_count").join(spellings, on="term")
    )
    terms = terms.join(community_events.events.group_by("community").len("event_count"), on="community")
    words = pl.col("spelling").str.extract_all(r"[^\s-]+").list.eval(fold_spelling(pl.element()))
    is_sufficient = pl.col("use_count") >= parameters.SUFFICIENT_TERM_FRACTION * pl.col("event_count")
    terms = terms.with_columns(words=words, is_sufficient=is_sufficient)
    is_single = pl.col("rank") == pl.col("rank_right")
    is_pair = (pl.col("rank") < pl.col("rank_right")) & ~pl.col("is_sufficient")
    options = terms.join(terms, on="community").filter(is_single | is_pair)
    options = options.filter(is_single | (pl.col("words").list.set_intersection("words_right").list.len() == 0))
    subject = pl.when(is_single).then("spelling").otherwise(pl.format("{} and {}", "spelling", "spelling_right"))
    options = options.with_columns(subject=subject)
    options = options.filter(pl.col("subject").str.len_chars() <= parameters.MAX_SUBJECT_LENGTH)
    options = options.sort("rank", is_single, "rank_right").with_row_index("option")

    option_terms = options.select("option", "community", term=pl.concat_list("term", "term_right")).explode("term")
    uses = option_terms.unique().join(candidates, on=["community", "term"]).select("option", "community", "event")
    members = uses.join(community_events.events, on=["community", "event"]).explode("nodes")
    coverage = members.group_by("option").agg(covered_events=pl.n_unique("event"), covered_members=pl.n_unique("nodes"))
    min_event_fraction = (
        pl.when(pl.col("is_common_noun") & pl.col("is_common_noun_right"))
        .then(parameters.MIN_WORD_SUBJECT_EVENT_FRACTION)
        .otherwise(parameters.MIN_SUBJECT_EVENT_FRACTION)
    )
    options = options.join(coverage, on="option").join(community_events.sizes, on="community")
    options = options.filter(
        pl.col("covered_events") >= min_event_fraction * pl.col("event_count"),
        pl.col("covered_members") >= parameters.MIN_SUBJECT_MEMBER_FRACTION * pl.col("member_count"),
    )
    return options.sort("option").unique("community", keep="first").select(*_SUBJECT_SCHEMA)
