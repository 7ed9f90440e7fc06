"""Normalization of author names to one order, given names first, whichever database wrote them."""

import html
from collections.abc import Callable

import polars as pl

from tieframe.kernels.arrays import flatten_lists, get_list_lengths, to_lists

NAME_SUFFIX_PATTERN = r"(?:Jr\.?|Sr\.?|II|III|IV|2nd|3rd|4th)"
INITIALS_PATTERN = r"(?:-?\p{Lu}\p{Ll}?\. ??|-\p{Ll}\.|-?\p{Lu}){1,5}?"
TRAILING_INITIALS_PATTERN = rf"^([^,]+?) ({INITIALS_PATTERN})( {NAME_SUFFIX_PATTERN})?$"
_ORGANIZATION_PATTERN = (
    r"\b(?:of|for|on|the|Institut\w*|Cent(?:er|re)s?|Group|Committee|Society|Department|Team|Inc|Ltd)\b"
)
# The start of a name, up to a position outside brackets. Those hold an affiliation or an address.
_UNBRACKETED_PREFIX = r"^(?:[^(<\[]|[(<\[][^)>\]]*[)>\]])*"
COLLECTIVE_AUTHOR_PATTERN = (
    rf"(?i){_UNBRACKETED_PREFIX}\s(?:[^(<\[]*\b(?:group|consortium|collaborat(?:ion|ive|ors)|committee|investigators"
    r"|trialists|society|association|institute|university|department|ministry|organi[sz]ation|foundation|commission"
    r"|network|initiative|alliance|agency|team|project|task force|working party|ltd)\b"
    r"|(?:council|cent(?:er|re)s?) (?:of|for|on)\s|inc\."
    # Study and Inc are also surnames, and The is a Vietnamese name, so they need more words or an acronym.
    r"|[^\s(<\[]*[^\s.(<\[]{2}\s+(?:study|inc)\b)"
    r"|^\S*(?-i:\p{Lu}{3})\S* study\b|,\s*inc$|^the (?:(?:\S+ ){2}\S|(?-i:\p{Lu}{3})\S* \S*(?-i:\p{Ll}))"
    r"|^(?:group|consortium|committee|society|association|institute|university|department|ministry|council"
    r"|cent(?:er|re)s?) (?:of|for|on) \S+ \S"
)
"""Matches the name of a group author, such as "Kite Study Group"."""
_NAME_PART = r"\s*([^,]+?)\s*"
_FULL_NAME = r"\s*[^\s,]+(?: +[^\s,]+)* +[^\s,]*\p{Ll}[^\s,.]*\s*"
_FULL_NAME_LIST_PATTERN = rf"^{_FULL_NAME}(?:,{_FULL_NAME})+,?\s*$"
_LEADING_PARTICLE_PATTERN = r"(?i)^\s*(?:v[ao]n|te[nr]|d[aeiou]s?|de[lnr]|della|l[aeo]|el|st\.?|mac|ben|abu) "
_CONJUNCTION_PATTERN = r",?\s+(?:&|and)\s+"
_SINGLE_WORD_OPERAND_PATTERN = rf"(?:^|{_CONJUNCTION_PATTERN})\s*[^\s,.]+\s*(?:$|{_CONJUNCTION_PATTERN})"


def reorder_given_name_first(name: pl.Expr) -> pl.Expr:
    """Rewrite "Last, First" as "First Last". A suffix such as "Jr." may precede or follow the given name."""
    name = name.str.strip_chars().str.replace(r"([^\s,]),? et\.? al\.?$", "$1").str.strip_chars_end(",")
    name = name.str.replace(rf"^{_NAME_PART},{_NAME_PART},\s*({NAME_SUFFIX_PATTERN})$", "$2 $1 $3")
    name = name.str.replace(rf"^{_NAME_PART},{_NAME_PART},{_NAME_PART}$", "$3 $1 $2")
    name = name.str.replace(r"^([^,]+?)\s*,\s*(Jr\.?|Sr\.?|II|III|IV)$", "$1 $2")
    return name.str.replace(rf"^{_NAME_PART},{_NAME_PART}$", "$2 $1")


def reorder_initials_first(name: pl.Expr) -> pl.Expr:
    """Rewrite "Last F.M.", "Last FM" and "Last, First" with the given names first."""
    return reorder_given_name_first(name.str.strip_chars().str.replace(TRAILING_INITIALS_PATTERN, "$2 $1$3"))


def reorder_name_lists(
    name_lists: pl.Series, reorder_name: Callable[[pl.Expr], pl.Expr] = reorder_given_name_first
) -> pl.Series:
    """Apply `reorder_name` to the items of `name_lists`, evaluating it once per distinct name."""
    names = flatten_lists(name_lists).cast(pl.String)
    distinct_names = names.drop_nulls().unique()
    reordered_names = distinct_names.to_frame("name").select(reorder_name(pl.col("name"))).to_series()
    return to_lists(names.replace(distinct_names, reordered_names), get_list_lengths(name_lists))


def normalize_author_separators(cells: pl.Series) -> pl.Series:
    """Replace the separators of citation styles ("and", "&" and commas after initials) by semicolons.

    >>> cells = pl.Series(["Ito, K., Roy, B., Jr., & Sy, A.", "Al Ito and Bo Roy", "Food and Drug Agency"])
    >>> normalize_author_separators(cells).to_list()
    ['Ito, K.; Roy, B., Jr.; Sy, A.', 'Al Ito; Bo Roy', 'Food and Drug Agency']
    """
    # The semicolon of an HTML entity such as &uuml; is not a separator.
    entities = cells.filter(cells.str.contains("&", literal=True)).str.extract_all(r"&#?\w+;").explode().unique()
    if len(entities):
        cells = cells.str.replace_many(entities.to_list(), [html.unescape(entity) for entity in entities])
    citation_cells = cells.filter(cells.str.contains(r"& | and |\p{Lu}\.,")).unique()
    if citation_cells.is_empty():
        return cells
    segment = pl.element()
    # A conjunction between two people has at least two words on each side, which is rare in an organization's name.
    is_organization = segment.str.contains(_SINGLE_WORD_OPERAND_PATTERN) | segment.str.contains(_ORGANIZATION_PATTERN)
    separated = segment.str.replace_all(_CONJUNCTION_PATTERN, "; ").str.strip_prefix(";")
    segment = pl.when(is_organization).then(segment).otherwise(separated)
    segment = segment.str.replace_all(r"(\b\p{Lu}\.),(\s)", "$1;$2")
    segment = segment.str.replace_all(rf";(\s{NAME_SUFFIX_PATTERN})(,|;|$)", ",$1;")
    normalized_cells = citation_cells.str.split(";").list.eval(segment.str.strip_suffix(";")).list.join(";")
    return cells.replace(citation_cells, normalized_cells)


def split_list_cells(cells: pl.Series, separator: str = ";") -> pl.Series:
    """Split each cell into a list of stripped, non-empty items."""
    return cells.str.split(separator).list.eval(pl.element().str.strip_chars().replace("", None).drop_nulls())


def split_comma_separated_names(name_lists: pl.Series) -> pl.Series:
    """Split each item of `name_lists` that lists several people with commas, where "Last, First" is expected.

    Every part must have several words. Two such parts may still be one person, such as "Van Dyk, Mary Ann", so they
    are split only if the first starts with an initial, if one of them is an author elsewhere in `name_lists`, or if
    lists are more frequent there than "Last, First" and the first has no particle.

    >>> split_comma_separated_names(pl.Series([["Al Ito, Bo Roy"], ["Roy, Bo", "Van Dyk, Mary Ann"]])).to_list()
    [['Al Ito', 'Bo Roy'], ['Roy, Bo', 'Van Dyk, Mary Ann']]
    """
    names = flatten_lists(name_lists).cast(pl.String).unique()
    is_candidate = names.str.contains(_FULL_NAME_LIST_PATTERN) & ~names.str.contains(COLLECTIVE_AUTHOR_PATTERN)
    if not is_candidate.any():
        return name_lists
    name = pl.col("name")
    parts = pl.col("parts")
    other_names = names.filter(~is_candidate).to_frame("name")
    candidates = names.filter(is_candidate).to_frame("name")
    candidates = candidates.with_columns(parts=split_list_cells(candidates["name"], ","))
    is_certain = (parts.list.len() > 2) | name.str.contains(r"^\s*\p{Lu}\.")
    certain_lists = candidates.filter(is_certain)
    known_names = pl.concat(
        [other_names.select(reorder_initials_first(name)).to_series(), flatten_lists(certain_lists["parts"])]
    )
    has_known_part = parts.list.eval(pl.element().is_in(known_names.implode())).list.any()
    are_lists_usual = certain_lists.height > other_names["name"].str.contains(",").sum()
    is_usual_list = ~name.str.contains(_LEADING_PARTICLE_PATTERN) & are_lists_usual
    lists = candidates.filter(is_certain | has_known_part | is_usual_list)
    items = pl.element().replace(lists["name"], lists["parts"].list.join("\0")).str.split("\0")
    return name_lists.list.eval(items.explode()) if lists.height else name_lists
