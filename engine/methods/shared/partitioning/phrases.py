"""Extract the noun phrases of short texts, such as titles and subjects, without a part-of-speech tagger.

Stop words and punctuation divide a text into runs of content words. A phrase is up to `MAX_PHRASE_WORDS` consecutive
words of a run. The head noun comes last, so a phrase that rarely ends its run ("ad hoc", "interactive") is incomplete.
"""

from dataclasses import dataclass

import polars as pl

from tieframe.ingest.entities.addresses import SUBJECT_PREFIX_PATTERN
from tieframe.ingest.entities.encoding import DictionaryEncoder
from tieframe.ingest.events.attributes import load_default_stop_words, resolve_language
from tieframe.kernels.arrays import flatten_lists, get_list_lengths, get_segment_ids
from tieframe.methods.shared.partitioning import parameters
from tieframe.methods.shared.partitioning.generic_words import BROAD_WORDS, CONNECTIVES, GENERIC_WORDS
from tieframe.model.network import Network

_WORD_CODE_BASE = 1 << 21
"""The codes of a phrase's words, which start at 1, are the digits of one 64-bit integer in this base."""
_PREFIX_PATTERN = r"^[^\pL\pN]+"
_SUFFIX_PATTERN = r"(?:['\u2019]s|(\+\+|#)|[^\pL\pM\pN])[^\pL\pM\pN]*$"
"""A possessive and any punctuation. The group is the part that belongs to a name such as C++."""
_TOKEN_COLUMNS = ("spelling", "word", "is_broad", "is_participle", "is_boundary", "is_after")
_PARTICIPLE_PATTERN = r"...[^e]ed$"
_WORD_PATTERN = r"^\pN?\pL[\pL\pM\pN&+#/-]*$"


@dataclass(frozen=True)
class PhraseIndex:
    """The complete phrases that occur in more than one of a list of texts."""

    occurrences: pl.DataFrame
    """One row per `text` index and `term`, which is a phrase's code, with its `word_count`, the `position` of its
    first token, whether it `is_final` in its run, and whether its last word `is_proper`, as a name or an acronym is."""
    token_codes: pl.Series
    """The code of the token at each position."""
    token_spellings: pl.Series
    """The word of each token code without punctuation, and without a capital that only its position gave it."""

    @staticmethod
    def from_texts(network: Network, texts: pl.Series, event_counts: pl.Series) -> "PhraseIndex":
        """Index the distinct `texts` of `network`, of which each belongs to `event_counts` events."""
        encoder = DictionaryEncoder()
        token_chunks = []
        for offset in range(0, len(texts), parameters.PHRASE_BATCH_TEXTS):
            token_lists = texts.slice(offset, parameters.PHRASE_BATCH_TEXTS).str.split(" ")
            text_indices = offset + get_segment_ids(get_list_lengths(token_lists))
            codes = encoder.encode_values(flatten_lists(token_lists))
            token_chunks.append(pl.DataFrame({"text": text_indices, "token": codes}).cast(pl.UInt32))
        tokens = pl.concat(token_chunks, rechunk=True)
        dictionary = _classify_tokens(network, encoder.get_dictionary())
        dictionary = _resolve_capitals(dictionary, tokens)
        occurrences = _find_phrases(tokens, dictionary, event_counts)
        return PhraseIndex(occurrences, tokens["token"], dictionary["spelling"])

    def spell_terms(self, terms: pl.Series) -> pl.DataFrame:
        """Return the usual `spelling` of each `term`, with a preference for the plural."""
        occurrences = self.occurrences.filter("is_final", pl.col("term").is_in(terms.implode()))
        words = []
        for offset in range(parameters.MAX_PHRASE_WORDS):
            positions = (occurrences["position"] + offset).clip(upper_bound=len(self.token_codes) - 1)
            word = self.token_spellings.gather(self.token_codes.gather(positions))
            words.append(pl.when(pl.col("word_count") > offset).then(word))
        spellings = occurrences.select("term", spelling=pl.concat_str(words, separator=" ", ignore_nulls=True))
        is_plural = fold_spelling(pl.col("spelling")) != pl.col("spelling").str.to_lowercase()
        weight = pl.col("len") * pl.when(is_plural).then(parameters.PLURAL_WEIGHT).otherwise(1)
        spellings = spellings.group_by("term", "spelling").len().sort(weight, "spelling", descending=True)
        return spellings.unique("term", keep="first").drop("len")


def strip_reply_prefixes(texts: pl.Expr) -> pl.Expr:
    """Remove markers such as "Re:", so that the messages of a thread have one text."""
    return texts.str.replace(SUBJECT_PREFIX_PATTERN, "").str.strip_chars()


def fold_spelling(text: pl.Expr) -> pl.Expr:
    """Return `text` in lower case and without a regular English plural ending, so that its variants are equal.

    >>> pl.select(fold_spelling(pl.lit(pl.Series(["Queries", "graphs", "class", "GPS"])))).to_series().to_list()
    ['query', 'graph', 'class', 'gps']
    """
    text = text.str.to_lowercase().str.replace(r"(ss|x|sh)es$", "${1}")
    return text.str.replace(r"(..)ies$", "${1}y").str.replace(r"(..[^siu])s$", "${1}")


def _classify_tokens(network: Network, tokens: pl.Series) -> pl.DataFrame:
    """Describe each distinct token.

    Returns:
        Its `spelling`; its `word` code, or null unless it can be part of a phrase; whether that word `is_broad` or
        `is_participle`; whether the token `is_boundary`, which ends the preceding run; and whether
        punctuation `is_after` its word.
    """
    language = resolve_language(network.provenance.options.language)
    spelling = pl.col("token").str.replace(_PREFIX_PATTERN, "").str.replace(_SUFFIX_PATTERN, "$1")
    parts = tokens.to_frame("token").with_columns(spelling=spelling)
    parts = parts.with_columns(lowercase=pl.col("spelling").str.to_lowercase())
    words = parts.select("lowercase").unique()
    lowercase = pl.col("lowercase")

    is_known = lowercase.str.contains(r"\pL") & (lowercase.str.len_bytes() > 1)
    if network.provenance.options.stop_words is not None:
        is_known &= pl.lit(_is_in_vocabulary(network, words["lowercase"], language)) | lowercase.str.contains("[&/-]")
    is_stop_word = lowercase.is_in([*load_default_stop_words(language), *CONNECTIVES.split()]) | ~is_known
    is_content = ~is_stop_word & ~lowercase.is_in(GENERIC_WORDS.split()) & lowercase.str.contains(_WORD_PATTERN)
    words = words.with_columns(is_stop_word=is_stop_word, folded=pl.when(is_content).then(fold_spelling(lowercase)))
    code = pl.col("folded").rank("dense").cast(pl.Int64)
    words = words.with_columns(
        word=pl.when(code < _WORD_CODE_BASE).then(code), is_broad=pl.col("folded").is_in(BROAD_WORDS.split())
    )
    return parts.join(words, on="lowercase", maintain_order="left").select(
        "spelling",
        "word",
        "is_broad",
        is_participle=lowercase.str.contains(_PARTICIPLE_PATTERN),
        is_boundary=pl.col("is_stop_word") | pl.col("token").str.contains(_PREFIX_PATTERN),
        is_after=~pl.col("token").str.ends_with(pl.col("spelling")),
    )


def _is_in_vocabulary(network: Network, words: pl.Series, language: str) -> pl.Series:
    """Return whether each of `words` has the stem of an attribute, which those of `--stop-words` do not."""
    import Stemmer

    attributes = network.vocabulary.cast(pl.String).str.to_lowercase()
    if language != "none":
        stemmer = Stemmer.Stemmer(language, 0)
        words = pl.Series(stemmer.stemWords(words.to_list()), dtype=pl.String)
        attributes = pl.Series(stemmer.stemWords(attributes.to_list()), dtype=pl.String)
    return words.is_in(attributes.implode())


def _resolve_capitals(dictionary: pl.DataFrame, tokens: pl.DataFrame) -> pl.DataFrame:
    """Add `is_proper` to `dictionary`, and put the `spelling` of every other word in lower case.

    A capital is evidence of a proper noun unless it starts a word at the start of a clause or in a title-case text.
    """
    spelling = pl.col("spelling")
    dictionary = dictionary.with_columns(
        is_lowercase=~spelling.str.contains(r"\p{Lu}"),
        is_acronym=spelling.str.contains(r"[^-/]\p{Lu}"),
    )
    uses = tokens.hstack(dictionary.select("word", "is_lowercase", "is_acronym", "is_after")[tokens["token"]])
    is_inner = (pl.col("text") == pl.col("text").shift()) & ~pl.col("is_after").shift()
    uses = uses.with_columns(is_inner=is_inner).drop_nulls("word")
    if uses.is_empty() or uses.select(pl.mean("is_lowercase")).item() < parameters.MIN_LOWERCASE_FRACTION:
        return dictionary.select(*_TOKEN_COLUMNS, is_proper=False)
    is_sentence_case = pl.col("text").is_in(uses.filter("is_lowercase")["text"].unique().implode())
    evidence = uses.filter(pl.col("is_lowercase") | pl.col("is_acronym") | (pl.col("is_inner") & is_sentence_case))
    fractions = evidence.group_by("word").agg(capitals=1 - pl.mean("is_lowercase"))
    is_proper = pl.col("word").is_in(
        fractions.filter(pl.col("capitals") >= parameters.MIN_PROPER_NOUN_CAPITAL_FRACTION)["word"].implode()
    )
    spelling = pl.when(is_proper | pl.col("is_acronym")).then(spelling).otherwise(spelling.str.to_lowercase())
    return dictionary.with_columns(spelling=spelling).select(*_TOKEN_COLUMNS, is_proper=is_proper.fill_null(False))


def _find_phrases(tokens: pl.DataFrame, dictionary: pl.DataFrame, event_counts: pl.Series) -> pl.DataFrame:
    """Return `PhraseIndex.occurrences` for `tokens`, which has one row per position: its `text` and `token` code."""
    tokens = tokens.hstack(dictionary.drop("spelling")[tokens["token"]]).with_row_index("position")
    is_last = (pl.col("text") != pl.col("text").shift(-1)) | pl.col("is_after") | pl.col("is_boundary").shift(-1)
    tokens = tokens.with_columns(is_final=is_last.fill_null(True), term="word")
    phrase_tables: list[pl.DataFrame] = []
    for word_count in range(1, parameters.MAX_PHRASE_WORDS + 1):
        # Each row holds the phrase that ends at its position.
        if word_count > 1:
            extended_term = pl.col("term").shift() * _WORD_CODE_BASE + pl.col("word")
            tokens = tokens.with_columns(term=pl.when(~pl.col("is_final").shift()).then(extended_term))
        is_excluded = pl.col("is_participle") | (pl.col("is_broad") & (word_count == 1))
        phrases = tokens.filter(pl.col("term").is_not_null() & ~is_excluded)
        # A proper noun is complete even where it modifies another noun.
        is_final = pl.col("is_final") | (pl.col("is_proper") & (word_count == 1))
        phrases = phrases.select("text", "term", is_final, "is_proper", pl.col("position") - (word_count - 1))
        phrase_tables.append(phrases.with_columns(word_count=pl.lit(word_count, pl.UInt8)))

    complete_tables = []
    extension_counts = pl.DataFrame(schema={"term": pl.Int64, "extension_count": pl.UInt32})
    for word_count, phrases in reversed(list(enumerate(phrase_tables, 1))):
        terms = phrases.with_columns(event_count=event_counts.gather(phrases["text"])).group_by("term")
        counts = terms.agg(pl.sum("is_final", "event_count"), count=pl.len()).filter(pl.col("event_count") > 1)
        # A phrase that nearly always has the same word before it is a fragment, such as "hoc networks".
        counts = counts.join(extension_counts, on="term", how="left").fill_null(0)
        is_complete = (pl.col("is_final") >= parameters.MIN_PHRASE_FINAL_FRACTION * pl.col("count")) & (
            pl.col("extension_count") < parameters.MAX_PHRASE_EXTENSION_FRACTION * pl.col("count")
        )
        complete_tables.append(phrases.join(counts.filter(is_complete), on="term", how="semi"))
        suffix = pl.col("term") % _WORD_CODE_BASE ** (word_count - 1)
        extension_counts = counts.group_by(suffix).agg(extension_count=pl.max("count"))
    return pl.concat(complete_tables)
