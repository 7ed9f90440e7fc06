"""Inferences that require all rows: whether a column is a weight, and whether attributes come from tags or text."""

from dataclasses import dataclass, field, replace

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Batch, format_invalid_value
from tieframe.ingest.inference.count_columns import is_count_name
from tieframe.ingest.inference.lists import parse_list_column
from tieframe.ingest.numbers import detect_decimal_separators, find_ambiguous_separators, parse_floats
from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.options import ReadOptions

_MIN_TAGGED_FRACTION = 0.5  # Tags are preferred to text unless most rows lack them.
_SEPARATOR_BY_NAME = {"point": ".", "comma": ","}


@dataclass
class _SeparatorEvidence:
    """What the weights of one file show about their decimal separator."""

    decimal_separators: set[str] = field(default_factory=set)
    has_integers: bool = False
    example_by_separator: dict[str, str] = field(default_factory=dict)
    """The location and value of the first text such as 1,200, and of the first such as 1.200 that ends in 0."""

    def add_texts(self, texts: pl.Series, separators: pl.Series, batch: Batch) -> None:
        """Add the evidence in `texts`, whose ambiguous `separators` are already extracted."""
        self.has_integers = self.has_integers or bool(texts.str.contains(r"^[0-9]+$").any())
        if not texts.str.contains("[.,]").any():
            return
        self.decimal_separators |= detect_decimal_separators(texts)
        for separator, is_example in ((",", separators == ","), (".", (separators == ".") & texts.str.ends_with("0"))):
            if is_example.any() and separator not in self.example_by_separator:
                location = format_invalid_value(batch.format_location, texts, is_example.fill_null(False))
                self.example_by_separator[separator] = location

    def infer_decimal_separator(self, *, is_count: bool) -> str:
        """Return "." or ",", or "" for counts without decimals.

        Raises:
            InputError: A weight depends on the separator, and the other weights do not settle it.
        """
        if is_count and not self.decimal_separators:
            return ""
        if len(self.decimal_separators) == 1:
            return next(iter(self.decimal_separators))
        example = self.example_by_separator.get(",")
        # A program that pads 1.2 to 1.200 would also write 7 as 7.000.
        if example is None and (self.has_integers or self.decimal_separators):
            example = self.example_by_separator.get(".")
        if example is not None:
            raise InputError(
                f"{example} may have a decimal or a thousands separator. Pass --decimal point or --decimal comma."
            )
        return "."


@dataclass
class WeightParser:
    """The parser of a candidate weight column, which counts its valid and invalid values across batches."""

    options: ReadOptions
    diagnostics: Diagnostics
    _column_name: str = ""
    _numeric_count: int = 0
    _non_numeric_count: int = 0
    _null_count: int = 0
    _non_numeric_example: str = ""
    _has_negative_values: bool = False
    _evidence_by_file: dict[str, _SeparatorEvidence] = field(default_factory=dict)

    def parse_column(self, values: pl.Series, batch: Batch) -> dict[str, pl.Series]:
        """Return the staged columns for one batch of `values`, and update the counts.

        `weight` holds floats, and null for an empty or non-numeric value. A text such as 1.200 or 1,200 may depend on
        later batches. It is staged as 1200 with its `weight_separator`, for `apply_separators`.
        """
        columns = {}
        texts = values
        decimal_separator = _SEPARATOR_BY_NAME.get(self.options.decimal)
        if decimal_separator is None and values.dtype == pl.String:
            separators = find_ambiguous_separators(values)
            self._evidence_by_file.setdefault(batch.file_name, _SeparatorEvidence()).add_texts(
                values, separators, batch
            )
            columns["weight_separator"] = separators
            if separators.count():
                texts = values.str.replace("[.,]", "").zip_with(separators.is_not_null(), values)
        numbers, is_non_numeric = parse_floats(texts, decimal_separator)
        non_numeric_count = int(is_non_numeric.sum())
        if non_numeric_count and not self._non_numeric_count:
            self._non_numeric_example = format_invalid_value(batch.format_location, values, is_non_numeric)
        self._column_name = values.name
        self._numeric_count += numbers.count()
        self._non_numeric_count += non_numeric_count
        self._null_count += numbers.null_count() - non_numeric_count
        self._has_negative_values |= bool((numbers < 0).any())
        return {"weight": numbers, **columns}

    def apply_separators(self, chunk: pl.DataFrame, file_name: str | None) -> pl.DataFrame:
        """Return a staged chunk of `file_name` with its final weights, and without `weight_separator`.

        Raises:
            InputError: The decimal separator of the file is ambiguous.
        """
        if "weight_separator" not in chunk:
            return chunk
        separators = chunk["weight_separator"]
        if file_name is not None and separators.count():
            evidence = self._evidence_by_file[file_name]
            decimal_separator = evidence.infer_decimal_separator(is_count=is_count_name(self._column_name))
            is_decimal = (separators == decimal_separator).fill_null(False)
            # NumPy divides exactly, where Polars multiplies by the reciprocal.
            decimals = pl.Series(chunk["weight"].to_numpy() / 1000)
            chunk = chunk.with_columns(weight=decimals.zip_with(is_decimal, chunk["weight"]))
        return chunk.drop("weight_separator")

    def is_weight_column(self) -> bool:
        """Return whether the column holds weights, with a warning if it is ignored. Call this after the last batch.

        Raises:
            InputError: A value is not a number, although --weight is set or at least half of the values are numbers.
        """
        column_label = f"Column {quote_value(self._column_name)}"
        if self._non_numeric_count and (self.options.weight or self._numeric_count >= self._non_numeric_count):
            raise InputError(f"{self._non_numeric_example} is not a number. Correct the value or pass --weight none.")
        if not self._column_name:
            return False
        if self._non_numeric_count or not self._numeric_count:
            self.diagnostics.add_warning(
                DiagnosticCode.IGNORED_WEIGHT_COLUMN,
                f"{column_label} does not hold numbers, so it is not a weight. Each row counts once.",
            )
            return False
        if self._has_negative_values:
            self.diagnostics.add_warning(
                DiagnosticCode.IGNORED_WEIGHT_COLUMN,
                f"{column_label} has negative values, so it is a rating and not a weight. Each row counts once.",
            )
            return False
        if self._null_count:
            self.diagnostics.add_warning(
                DiagnosticCode.EMPTY_WEIGHTS,
                f"{column_label} is empty in {self._null_count:,} of the rows. Those have the weight 1.",
            )
        return True


class AttributeColumnSelector:
    """The selector between a tags column and a text column, by the number of non-empty values in each."""

    def __init__(self, options: ReadOptions, diagnostics: Diagnostics) -> None:
        self._options = options
        self._diagnostics = diagnostics
        self._row_count = 0
        self._tags_count = 0
        self._text_count = 0

    def is_selection_deferred(self, mapping: ColumnMapping) -> bool:
        """Return whether `mapping` has both columns and no option has chosen between them."""
        return bool(mapping.text and mapping.tags and not self._options.text)

    def count_values(self, tags: pl.Series, texts: pl.Series) -> None:
        """Count the rows and the non-empty values of a batch whose selection is deferred."""
        self._row_count += len(tags)
        self._tags_count += _count_non_empty(tags)
        self._text_count += _count_non_empty(texts)

    def select_attribute_column(self, mapping: ColumnMapping) -> ColumnMapping:
        """Return `mapping` with one attribute column: the tags, unless most rows lack them and more have text."""
        if not self.is_selection_deferred(mapping):
            return mapping
        if self._tags_count >= _MIN_TAGGED_FRACTION * self._row_count or self._text_count <= self._tags_count:
            return replace(mapping, text=None)
        self._diagnostics.add_warning(
            DiagnosticCode.SPARSE_TAGS,
            f"Only {self._tags_count:,} of {self._row_count:,} rows have {quote_value(mapping.tags)}, so the "
            f"attributes are the words of {quote_value(mapping.text)}. --tags overrides that.",
        )
        return replace(mapping, tags=None)


def _count_non_empty(values: pl.Series) -> int:
    """Count the non-empty lists, or the scalar values that contain a letter or a digit."""
    if values.dtype.is_nested():
        return int((parse_list_column(values, None).list.len() > 0).sum())
    return int(values.cast(pl.String).str.contains(r"[\pL\pN]").sum())
