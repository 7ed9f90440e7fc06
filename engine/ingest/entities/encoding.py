"""Dictionary encoding of streamed text to integer codes, and the normalization of ids."""

import numpy as np
import polars as pl

from tieframe.kernels.arrays import IntArray, factorize_keys

MISSING_CODE = -1
"""The code of a null value. A lookup table has one extra entry at its end, which this code indexes."""

# Within this magnitude the difference of two integers cannot overflow, so they are factorized without a cast to text.
_MAX_FACTORIZED_INTEGER = 2**61


def normalize_text(texts: pl.Series) -> pl.Series:
    """Return `texts` in Unicode form NFC, without surrounding whitespace, and null where empty."""
    if not texts.str.contains(r"[^ -~]|^ | $|^$").any():
        return texts
    return texts.str.strip_chars().str.strip_chars("\0\u200b\ufeff").str.normalize("NFC").replace("", None)


def cast_ids_to_string(values: pl.Series) -> pl.Series:
    """Cast ids to text: binary ones to hexadecimal, and a column of integral floats to integers (7.0 to "7")."""
    values = _cast_integral_floats(values)
    return values.bin.encode("hex") if values.dtype == pl.Binary else values.cast(pl.String)


def _cast_integral_floats(values: pl.Series) -> pl.Series:
    """Cast floats to Int64 if all are integral. pandas stores integers as floats when one is missing."""
    if not values.dtype.is_float():
        return values
    values = values.fill_nan(None)
    integers = values.cast(pl.Int64, strict=False)
    return integers if integers.cast(values.dtype).equals(values) else values


class DictionaryEncoder:
    """An incremental mapping from text to provisional Int32 codes.

    The codes depend on thread scheduling and row order, so `build_sorted_codes` replaces them before any method runs.
    """

    def __init__(self) -> None:
        # Polars frees the categories when the last column that uses them is dropped.
        self._categories_holder = pl.Series(dtype=pl.Categorical(pl.Categories.random()))
        self._code_count = 0
        self._cached_dictionary: pl.Series | None = None
        self._input_dtypes: set[pl.DataType] = set()

    def encode_values(self, values: pl.Series) -> IntArray:
        """Return the code of each value's text, or `MISSING_CODE` for null."""
        values = _cast_integral_floats(values)
        if values.null_count() == len(values):
            return np.full(len(values), MISSING_CODE, np.int32)
        self._input_dtypes.add(values.dtype)
        if values.dtype.is_integer():
            integers = values.cast(pl.Int64, strict=False)
            is_in_range = integers.is_between(-_MAX_FACTORIZED_INTEGER, _MAX_FACTORIZED_INTEGER)
            if not integers.has_nulls() and is_in_range.all():
                distinct_values, indices = factorize_keys(integers.to_numpy())
                return self._encode_as_categorical(pl.Series(distinct_values))[indices]
        return self._encode_as_categorical(values)

    def _encode_as_categorical(self, values: pl.Series) -> IntArray:
        """Return the code of each value from the shared Polars categories, which grow as needed."""
        category = pl.first().cast(self._categories_holder.dtype)
        code = category.to_physical().reinterpret(signed=True).fill_null(MISSING_CODE)
        self._cached_dictionary = None
        # Each hash lookup is bound by memory latency, and only a lazy query spreads them over all cores.
        query = cast_ids_to_string(values).to_frame().lazy().select(code)
        codes = query.collect(engine="streaming").to_series().to_numpy()
        self._code_count = max(self._code_count, int(codes.max()) + 1)
        return codes

    def get_dictionary(self) -> pl.Series:
        """Return the text of each code, indexed by code."""
        if self._cached_dictionary is None:
            # Ten times as fast as `Categories.to_series`, which creates a Python object for each category.
            codes = pl.int_range(self._code_count, dtype=pl.UInt32, eager=True)
            categories = codes.cat.to(self._categories_holder.dtype, strict=False)
            self._cached_dictionary = categories.cast(pl.String).alias("text")
        return self._cached_dictionary

    def restore_input_dtype(self, ids: pl.Series) -> pl.Series:
        """Cast `ids` back to numbers or dates if every encoded column had such a type and the ids stay distinct."""
        dtypes = self._input_dtypes
        if dtypes != {pl.Date()} and not all(dtype.is_numeric() for dtype in dtypes):
            return ids
        empty_frames = [pl.DataFrame(schema={"id": dtype}) for dtype in dtypes]
        common_dtype = pl.concat(empty_frames, how="vertical_relaxed")["id"].dtype
        typed_ids = ids.str.to_date(strict=False) if common_dtype == pl.Date else ids.cast(common_dtype, strict=False)
        return ids if typed_ids.has_nulls() or typed_ids.n_unique() < len(ids) else typed_ids


class CodeCounter:
    """The number of occurrences of each code."""

    def __init__(self) -> None:
        self._counts = np.zeros(1, np.int64)  # Index 0 counts `MISSING_CODE`.

    def add_codes(self, codes: IntArray) -> None:
        """Count each of `codes` once."""
        counts = np.bincount(codes - MISSING_CODE, minlength=len(self._counts))
        counts[: len(self._counts)] += self._counts
        self._counts = counts

    def get_counts(self, code_count: int) -> IntArray:
        """Return the counts of the codes from 0 to `code_count` - 1."""
        return np.pad(self._counts[1:], (0, code_count + 1 - len(self._counts)))


def build_sorted_codes(texts: pl.Series) -> tuple[pl.Series, IntArray]:
    """Assign final codes to `texts`, which is indexed by provisional code.

    Texts that are all integers sort by value, so a CSV and a typed table of the same ids are numbered alike.

    Returns:
        The distinct texts in sorted order, and a lookup table from provisional code to index among them. Null texts
        and `MISSING_CODE` map to `MISSING_CODE`.
    """
    table = texts.alias("text").to_frame().with_row_index().drop_nulls()
    integers = table["text"].cast(pl.Int128, strict=False)
    table = table.sort("text") if integers.has_nulls() else table.sort(integers, "text")
    is_first = table["text"].ne_missing(table["text"].shift())
    sorted_codes = np.full(len(texts) + 1, MISSING_CODE, np.int32)
    sorted_codes[table["index"].to_numpy()] = np.cumsum(is_first.to_numpy()) - 1
    return table["text"].filter(is_first), sorted_codes
