"""Attributes of events: stemmed words and whole tags, under one vocabulary."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from tieframe.core.errors import InputError, OptionError, quote_value, suggest_names
from tieframe.core.options import parse_list
from tieframe.core.paths import expand_user_path
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.entities.addresses import REPLY_PREFIX_PATTERN, SUBJECT_PREFIX_PATTERN
from tieframe.ingest.entities.encoding import (
    MISSING_CODE,
    CodeCounter,
    DictionaryEncoder,
    build_sorted_codes,
    normalize_text,
)
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.lists import parse_lists_with_syntax
from tieframe.ingest.readers.parsing.text import read_full_text
from tieframe.ingest.side_outputs import SideOutputCollector
from tieframe.kernels.arrays import (
    IntArray,
    flatten_lists,
    from_lists,
    get_list_lengths,
    get_segment_ids,
    is_run_start,
    sort_pairs,
    to_lists,
)
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.model.input_schema import ListSyntax

_WORD_PATTERN = r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:['\u2019]\p{L}+)*(?:\+\+|#)?"
_SCRIPT_RUN_PATTERN = r"\p{Han}+|[\p{Katakana}\u30fc]+|[^\p{Han}\p{Kana}\p{Hira}]+"
# A longer unspaced run with Han characters is a phrase rather than a word.
_MAX_CHINESE_WORD_LENGTH = 5
_ENGLISH_MODAL_VERBS = ("can", "may", "might", "must", "shall", "will")
_LANGUAGE_BY_ISO_CODE = {
    "ar": "arabic",
    "ca": "catalan",
    "cs": "czech",
    "da": "danish",
    "de": "german",
    "el": "greek",
    "en": "english",
    "eo": "esperanto",
    "es": "spanish",
    "et": "estonian",
    "eu": "basque",
    "fa": "persian",
    "fi": "finnish",
    "fr": "french",
    "ga": "irish",
    "hi": "hindi",
    "hu": "hungarian",
    "hy": "armenian",
    "id": "indonesian",
    "it": "italian",
    "lt": "lithuanian",
    "nl": "dutch",
    "no": "norwegian",
    "pl": "polish",
    "pt": "portuguese",
    "ro": "romanian",
    "ru": "russian",
    "sv": "swedish",
    "tr": "turkish",
}


class Vocabulary:
    """The sorted attribute names, with the mapping to them from provisional token and tag codes."""

    def __init__(self, names: pl.Series, attributes_by_token: pl.Series, attribute_by_tag: IntArray) -> None:
        self.names = names.alias("attribute")
        self.tag_codes = pl.Series(attribute_by_tag[attribute_by_tag != MISSING_CODE]).unique()
        self._attributes_by_token = attributes_by_token
        self._attribute_by_tag = attribute_by_tag

    def resolve_attributes(self, events: pl.DataFrame) -> pl.DataFrame:
        """Replace the staged columns `tokens` and `tags` by `attributes`, which is omitted if there are no names."""
        if len(self.names):
            events = events.with_columns(self._build_attribute_lists(events))
        return events.drop("tokens", "tags", strict=False)

    def _build_attribute_lists(self, events: pl.DataFrame) -> pl.Series:
        """Return the sorted, distinct attribute codes of each event."""
        index_arrays = [np.zeros(0, np.int32)]
        code_arrays = [np.zeros(0, np.int32)]
        if "tokens" in events:
            tokens, token_counts = from_lists(events["tokens"])
            word_codes, word_counts = from_lists(self._attributes_by_token.gather(tokens))
            index_arrays.append(np.repeat(get_segment_ids(token_counts), word_counts))
            code_arrays.append(word_codes)
        if "tags" in events:
            tags, tag_counts = from_lists(events["tags"])
            tag_codes = self._attribute_by_tag[tags]
            is_present = tag_codes != MISSING_CODE
            index_arrays.append(get_segment_ids(tag_counts)[is_present])
            code_arrays.append(tag_codes[is_present])
        event_indices, codes = sort_pairs(np.concatenate(index_arrays), np.concatenate(code_arrays))
        is_first = is_run_start(event_indices, codes)
        attribute_counts = np.bincount(event_indices[is_first], minlength=events.height)
        return to_lists(codes[is_first], attribute_counts).alias("attributes")


class AttributeEncoder:
    """The streaming encoder of text and tags.

    Text is only split at spaces into tokens and encoded. Word extraction, stop words and stemming are applied at the
    end, once per distinct token.
    """

    def __init__(self, context: ReadContext, collector: SideOutputCollector) -> None:
        options = context.options
        self._list_separator = options.list_sep
        self._diagnostics = collector.diagnostics
        self._language = resolve_language(options.language)
        self._stop_words_disabled = isinstance(options.stop_words, str) and options.stop_words.lower() == "none"
        self._stop_words = [] if self._stop_words_disabled else _read_stop_words(self._language, context, collector)
        self._token_encoder = DictionaryEncoder()
        self._tag_encoder = DictionaryEncoder()
        self._token_counts = CodeCounter()

    def encode_text(self, values: pl.Series, *, is_message_text: bool) -> pl.Series:
        """Return the list of token codes of each text. A message's text loses prefixes such as "Re:"."""
        if values.dtype == pl.List:
            values = values.cast(pl.List(pl.String)).list.join(" ")
        texts = values.cast(pl.String)
        if is_message_text and not self._stop_words_disabled:
            prefix_pattern = SUBJECT_PREFIX_PATTERN if "subject" in values.name.lower() else REPLY_PREFIX_PATTERN
            texts = texts.str.replace(prefix_pattern, "")
        tokens = texts.str.split(" ")
        codes = self._token_encoder.encode_values(flatten_lists(tokens))
        self._token_counts.add_codes(codes)
        return to_lists(codes, get_list_lengths(tokens))

    def encode_tags(self, values: pl.Series) -> tuple[pl.Series, ListSyntax]:
        """Return the list of tag codes of each cell, and the list syntax of the cells."""
        tags, syntax = parse_lists_with_syntax(values, self._list_separator)
        return to_lists(self._tag_encoder.encode_values(flatten_lists(tags)), get_list_lengths(tags)), syntax

    def build_vocabulary(self) -> Vocabulary:
        """Build the vocabulary of all words and tags encoded so far."""
        words = self._extract_words()
        tags = normalize_text(self._tag_encoder.get_dictionary())
        if not self._list_separator:
            self._warn_about_commas(tags)
        names, attribute_codes = build_sorted_codes(pl.concat([words["spelling"], tags.alias("spelling")]))
        word_counts = np.bincount(words["token"].to_numpy(), minlength=len(self._token_encoder.get_dictionary()))
        attributes_by_token = to_lists(attribute_codes[: words.height], word_counts)
        return Vocabulary(names, attributes_by_token, attribute_codes[words.height :])

    def _warn_about_commas(self, tags: pl.Series) -> None:
        """Warn if most distinct `tags` contain a comma, which is then probably their separator."""
        comma_tags = tags.filter(tags.str.contains(","))
        if 2 * len(comma_tags) > len(tags):
            self._diagnostics.add_warning(
                DiagnosticCode.COMMA_IN_TAGS,
                f"Most tags hold a comma, as {quote_value(comma_tags.min())} does. To split them, give --list-sep ','.",
            )

    def _extract_words(self) -> pl.DataFrame:
        """Return one row per word of each `token`, in token order, with the most frequent `spelling` of its stem."""
        import Stemmer

        tokens = self._token_encoder.get_dictionary()
        word = pl.col("word")
        token_words = pl.DataFrame(
            {
                "word": tokens.str.normalize("NFKC").str.extract_all(_WORD_PATTERN),
                "frequency": self._token_counts.get_counts(len(tokens)),
            }
        )
        token_words = _split_cjk_phrases(token_words.with_row_index("token").explode("word").drop_nulls("word"))
        token_words = token_words.with_columns(word.str.to_lowercase().str.replace_all("\u2019", "'", literal=True))

        words = token_words.group_by("word").agg(pl.col("frequency").sum())
        # A single Latin letter or a bare number does not indicate a topic.
        words = words.filter(word.str.contains(r"\pL") & (word.str.len_bytes() > 1))
        folded_words = [text.casefold() for text in words["word"]]
        stems = folded_words if self._language == "none" else Stemmer.Stemmer(self._language, 0).stemWords(folded_words)
        is_stop_word = pl.Series(folded_words, dtype=pl.String).is_in(self._stop_words)
        words = words.with_columns(stem=pl.Series(stems, dtype=pl.String)).filter(~is_stop_word)
        words = words.sort("frequency", "word", descending=[True, False])
        spellings = words.select("word", spelling=pl.first("word").over("stem"))
        return token_words.join(spellings, on="word", maintain_order="left")


def resolve_language(option_value: str) -> str:
    """Return the stemmer name for --language, a name or an ISO code, or "none". Raise `OptionError` if it has none."""
    import Stemmer

    language = _LANGUAGE_BY_ISO_CODE.get(option_value.lower(), option_value.lower())
    stemmer_names = Stemmer.algorithms()
    if language != "none" and language not in stemmer_names:
        hint = suggest_names(language, stemmer_names) or f" Pass none, or one of: {', '.join(stemmer_names)}."
        raise OptionError(f"--language {quote_value(option_value)} has no stemmer.{hint}")
    return language


def _read_stop_words(language: str, context: ReadContext, collector: SideOutputCollector) -> list[str]:
    """Return the case-folded default stop words of `language`, and those of --stop-words, a file or a list."""
    extra_words = context.options.stop_words
    if isinstance(extra_words, PathLike) or (isinstance(extra_words, str) and _is_path(extra_words)):
        path = expand_user_path(extra_words)
        if not path.is_file():
            raise InputError(f"{path}: there is no such file for --stop-words. Check the path.")
        text, side_outputs = read_full_text(SourceFile(path), context)
        collector.add_side_table_outputs(side_outputs)
        extra_words = text.replace(",", " ").split()
    return [word.casefold() for word in (*load_default_stop_words(language), *parse_list(extra_words))]


def _is_path(text: str) -> bool:
    """Return whether `text` is meant as a path rather than as a list of words."""
    return "." in text or "/" in text or Path(text).is_file()


def load_default_stop_words(language: str) -> Iterable[str]:
    """Return the stop words of `language`, or none if no list exists.

    The English list of `stopwordsiso` includes topics ("computer", "information"), and the lists of `stopwords` for
    other languages lack their most frequent words, so both packages are used.
    """
    if language in ("english", "porter"):
        import stopwords  # type: ignore[import-untyped]

        return [*stopwords.get_stopwords("english"), *_ENGLISH_MODAL_VERBS]
    iso_code = next((code for code, name in _LANGUAGE_BY_ISO_CODE.items() if name == language), None)
    if iso_code is None:
        return ()
    import stopwordsiso

    return stopwordsiso.stopwords(iso_code)


def _split_cjk_phrases(token_words: pl.DataFrame) -> pl.DataFrame:
    """Replace each `word` that is a Chinese or Japanese phrase by its character bigrams, as search engines do.

    Runs of katakana or of another alphabet stay whole. Hiragana, which is mostly grammar, is dropped.
    """
    word = pl.col("word")
    has_han = word.str.contains(r"\p{Han}")
    is_phrase = has_han & (word.str.len_chars() > _MAX_CHINESE_WORD_LENGTH)
    phrases = token_words.filter(is_phrase)
    if phrases.is_empty():
        return token_words
    script_runs = phrases.with_columns(word.str.extract_all(_SCRIPT_RUN_PATTERN)).explode("word")
    bigram_starts = pl.int_ranges(pl.when(has_han).then((word.str.len_chars() - 1).clip(1)).otherwise(1))
    bigrams = script_runs.with_columns(start=bigram_starts).explode("start")
    bigrams = bigrams.with_columns(word=pl.when(has_han).then(word.str.slice(pl.col("start"), 2)).otherwise(word))
    return pl.concat([token_words.filter(~is_phrase), bigrams.drop("start")]).sort("token", maintain_order=True)
