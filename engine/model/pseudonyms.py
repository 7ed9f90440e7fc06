"""Random pseudonyms, and the key that maps them to the original values.

A key is a table with the schema `KEY_SCHEMA`. A pseudonym is a prefix and a number, such as anon-017. Under one prefix,
a number stands for one original value, and an original value has one number.
"""

import hashlib
import secrets
from enum import StrEnum

import numpy as np
import polars as pl

from tieframe.core.errors import quote_value

KEY_SCHEMA = pl.Schema(dict.fromkeys(("kind", "pseudonym", "original", "label"), pl.String))
_SECRET_BYTES = 32
_PSEUDONYM_PATTERN = r"^[a-z]+-[0-9]{1,18}$"
"""A number of up to 18 digits fits in Int64."""


class PseudonymPrefix(StrEnum):
    """The prefix of a pseudonym. Each has its own sequence of numbers."""

    NODE = "anon"
    ATTRIBUTE = "topic"
    GROUP = "group"
    TRUTH_GROUP = "truth"
    INPUT_FILE = "input"
    STUDY_NETWORK = "network"
    FORMER_NODE = "former"
    """Occurs only in the keys of earlier versions."""


_KIND_BY_PREFIX: dict[str, str] = {
    PseudonymPrefix.NODE: "node",
    PseudonymPrefix.ATTRIBUTE: "attribute",
    PseudonymPrefix.GROUP: "by",
    PseudonymPrefix.TRUTH_GROUP: "truth",
    PseudonymPrefix.INPUT_FILE: "input",
    PseudonymPrefix.STUDY_NETWORK: "input",
    PseudonymPrefix.FORMER_NODE: "former node",
}
_SEQUENTIAL_PREFIXES = (PseudonymPrefix.INPUT_FILE, PseudonymPrefix.STUDY_NETWORK)
"""Inputs are numbered in the order in which they are read."""

_PSEUDONYM_PARTS = pl.col("pseudonym").str.split_exact("-", 1).struct
_PREFIX = _PSEUDONYM_PARTS[0].alias("prefix")
_DIGITS = _PSEUDONYM_PARTS[1].alias("digits")
_NUMBER = _DIGITS.cast(pl.Int64).alias("number")


class PseudonymRegistry:
    """The pseudonyms assigned so far. A network shares one registry with the networks and results derived from it."""

    def __init__(self) -> None:
        self.key = pl.DataFrame(schema=KEY_SCHEMA)

    def assign_pseudonyms(
        self, prefix: PseudonymPrefix, originals: pl.Series, labels: pl.Series | None = None
    ) -> pl.DataFrame:
        """Return one key row per value of `originals`, and register a new pseudonym for each value that has none.

        Args:
            prefix: The prefix of the pseudonyms.
            originals: Distinct strings, without nulls.
            labels: The label of each value, if there are labels.
        """
        requested = pl.DataFrame({"original": originals.cast(pl.String)})
        requested = requested.with_columns(label=pl.lit(labels).cast(pl.String))
        known = self.key.filter(pl.col("pseudonym").str.starts_with(f"{prefix}-"))
        unknown = requested.join(known, on="original", how="anti", maintain_order="left")
        if unknown.height:
            pseudonyms = _generate_pseudonyms(prefix, unknown.height, known)
            added = unknown.select(pl.lit(_KIND_BY_PREFIX[prefix]).alias("kind"), pseudonyms, "original", "label")
            self.key = pl.concat([self.key, added])
            known = pl.concat([known, added])
        rows = requested.join(known.drop("label"), on="original", how="left", maintain_order="left")
        return rows.select(KEY_SCHEMA.names())


def draw_secret() -> bytes:
    """Return random bytes from the operating system, which depend on neither --seed nor the input."""
    return secrets.token_bytes(_SECRET_BYTES)


def _generate_pseudonyms(prefix: PseudonymPrefix, count: int, known: pl.DataFrame) -> pl.Series:
    """Return `count` pseudonyms whose numbers follow the highest in the key `known`, permuted by a new secret.

    Numbers are zero-padded to the width of the first ones under `prefix`. So anon-99 is followed by anon-100, and no
    known pseudonym changes.
    """
    last_number, width = known.select(_NUMBER.max(), _DIGITS.str.len_bytes().min()).row(0)
    if prefix in _SEQUENTIAL_PREFIXES:
        offsets = np.arange(count)
        width = 1
    else:
        random_bytes = hashlib.shake_256(draw_secret()).digest(8 * count)
        offsets = np.argsort(np.frombuffer(random_bytes, "<u8"), kind="stable")
    digits = pl.Series(offsets + (last_number or 0) + 1).cast(pl.String).str.zfill(width or len(str(count)))
    return (f"{prefix}-" + digits).alias("pseudonym")


def merge_keys(*keys: pl.DataFrame) -> pl.DataFrame:
    """Return the distinct entries of `keys`, each with its first non-null label. See `find_key_error` for conflicts."""
    entries = pl.concat(keys).group_by("kind", "pseudonym", "original").agg(pl.col("label").first(ignore_nulls=True))
    prefix_index = _PREFIX.replace_strict({str(prefix): index for index, prefix in enumerate(PseudonymPrefix)})
    return entries.sort(prefix_index, "pseudonym", "original")


def find_key_error(key: pl.DataFrame) -> str | None:
    """Describe the first invalid or conflicting entry of `key`, or return None if there is none."""
    expected_kind = _PREFIX.replace_strict(_KIND_BY_PREFIX, default=None, return_dtype=pl.String)
    is_valid = pl.col("pseudonym").str.contains(_PSEUDONYM_PATTERN) & (pl.col("kind") == expected_kind)
    invalid = key.filter(~is_valid.fill_null(False)).fill_null("")
    if invalid.height:
        return f"{quote_value(invalid['pseudonym'][0])} is not a pseudonym of kind {quote_value(invalid['kind'][0])}"
    incomplete = key.filter(pl.col("original").is_null())
    if incomplete.height:
        return f"{incomplete['pseudonym'][0]} has no original"
    entries = key.select(_PREFIX, _NUMBER, "pseudonym", "original").unique(maintain_order=True)
    repeated_originals = entries.filter(pl.struct("prefix", "original").is_duplicated())
    if repeated_originals.height:
        return f"{quote_value(repeated_originals['original'][0])} has more than one pseudonym"
    repeated_numbers = entries.filter(pl.struct("prefix", "number").is_duplicated())
    if repeated_numbers.height:
        return f"{repeated_numbers['pseudonym'][0]} has more than one original"
    return None
