"""Detection of spellings that denote the same person, and of placeholder and bot ids."""

import polars as pl

from tieframe.ingest.entities.addresses import EMAIL_ADDRESS_PATTERN
from tieframe.ingest.entities.linking import link_rows_by_keys

ORCID_PATTERN = r"^\d{4}-\d{4}-\d{4}-\d{3}[\dX]$"
FLOAT_ID_PATTERN = r"^(?:-?\d+\.0|nan|NaN)$"
_NAMED_ADDRESS_PATTERN = rf"(?P<name>[^<>]*)<\s*(?:mailto:)?(?P<inner>{EMAIL_ADDRESS_PATTERN})\s*>"
_MAILBOX_PATTERN = (
    rf"^(?:{_NAMED_ADDRESS_PATTERN}|'?(?:mailto:)?(?P<bare>{EMAIL_ADDRESS_PATTERN})'?(?:\s+\((?P<after>[^()]*)\))?)$"
)
_PLACEHOLDER_PATTERNS = (
    r"deleted(?:[ _-]?(?:user|account|author))?|removed|(?:anonymous|unknown)(?: (?:user|author)s?)?",
    r"no authors?(?: name| id)?(?: available| listed| found)?|authors? unknown|(?:and )?et\.? ?al\.?|and others|#?n/a",
    r"undisclosed[ -]recipients:?;?|\.\.\.|…",
)
_PLACEHOLDER_OR_BOT_PATTERNS = (
    rf"[\[(<]?(?:{'|'.join(_PLACEHOLDER_PATTERNS)})[\])>]?|\[(?:anon\.?|unavailable)\]",
    r"(?:https://openalex\.org/)?A(?:9999999999|5317838346)",  # OpenAlex's unknown author, and its deleted one.
    r"automoderator|slackbot|uslackbot",
    r"(?:mailer-daemon|postmaster|(?:[\w.-]*[._-])?(?:no|do[._-]?not)[._-]?reply(?:[._+-][^@\s]*)?)@\S+|mailer-daemon",
)


def is_placeholder_id(ids: pl.Series) -> pl.Series:
    """Return which ids are placeholders for an unknown or deleted person, or bots.

    >>> is_placeholder_id(pl.Series(["[deleted]", "et al.", "helper[bot]", "no-reply@x.org", "NA", "Abbot"])).to_list()
    [True, True, True, True, False, False]
    """
    is_placeholder = ids.str.contains(rf"(?i)^(?:{'|'.join(_PLACEHOLDER_OR_BOT_PATTERNS)})$")
    return (is_placeholder | ids.str.contains("[bot]", literal=True)).fill_null(False)


def parse_mailboxes(texts: pl.Series) -> pl.DataFrame:
    """Parse the texts that hold an e-mail address and are not just that address in lower case.

    Returns:
        One row per distinct such `spelling`, with the lower-case address as `id` and any display name as `label`.
    """
    texts = texts.filter(texts.str.contains("@", literal=True))
    spellings = texts.filter(texts.str.contains(r"[\p{Lu}<('\:]")).unique().alias("spelling")
    groups = spellings.to_frame().hstack(spellings.str.extract_groups(_MAILBOX_PATTERN).struct.unnest())
    label = pl.coalesce("name", "after").str.strip_chars(" \"'").replace("", None)
    return groups.select("spelling", id=pl.coalesce("inner", "bare").str.to_lowercase(), label=label).drop_nulls("id")


def build_match_key(names: pl.Series) -> pl.Series:
    """Return `names` case-folded and without whitespace or periods."""
    return _fold_case(names.str.replace_all(r"[\s.]+", ""))


def _fold_case(names: pl.Series) -> pl.Series:
    """Return `names` in lower case, with "ß" as "ss"."""
    return names.str.to_lowercase().str.replace_all("ß", "ss", literal=True)


def group_name_variants(names: pl.Series) -> pl.Series:
    """Return a `group` number per name, shared by names that differ only in case, spacing or periods.

    An initial is never joined to a word, and names that are split into words at different positions stay distinct.

    >>> names = pl.Series(["Lee J.A.", "LEE JA", "DeRoy K", "De Roy K.", "M. A. Li", "M. Ali", "Li Nan", "Lin An"])
    >>> group_name_variants(names).to_list()
    [0, 0, 2, 2, 4, 5, 6, 7]
    """
    spaced_names = names.str.replace_all(r"[\s.]+", " ").str.replace_all(r" ?([,-]) ?", "$1").str.strip_chars()
    # Each single letter is enclosed in markers, so that the spaces between initials can be removed.
    joined_initials = spaced_names.str.replace_all(r"\b\pL\b", "\x01$0\x01").str.replace_all("\x01 \x01|\x01", "")
    joined_words = joined_initials.str.replace_all(r"(\p{Ll}) (\pL\p{Ll})", "$1$2")
    keys = pl.DataFrame({"words": _fold_case(joined_initials), "joined": _fold_case(joined_words)})
    keys = keys.with_columns(space_count=pl.col("words").str.count_matches(" "))
    has_conflicting_splits = (pl.n_unique("words").over("joined", "space_count") > 1).any().over("joined")
    return link_rows_by_keys(keys, ["words", pl.when(~has_conflicting_splits).then("joined")])


def resolve_name_variants(unidentified_names: pl.DataFrame, identified_names: pl.DataFrame) -> pl.DataFrame:
    """Return the `id` to which each `spelling` resolves, for names and ORCIDs that have a variant.

    A name resolves to the single id that has a variant of it, and otherwise to its best spelling: in mixed case, then
    the most frequent, then the most punctuated. An ORCID resolves to the single other id that has its name.

    Args:
        unidentified_names: One row per `name` without an id, with its number of `uses`.
        identified_names: One row per `id` and `name`.
    """
    name = pl.col("name")
    person_id = pl.col("id")
    variants = pl.concat([unidentified_names, identified_names], how="diagonal")
    variants = variants.filter(build_match_key(variants["name"]).is_duplicated())
    variants = variants.with_columns(
        group_name_variants(variants["name"]), is_orcid=person_id.str.contains(ORCID_PATTERN)
    )

    orcid_links = variants.filter("is_orcid").join(variants.filter(~pl.col("is_orcid")), on="group")
    orcid_links = orcid_links.select(spelling="id", id="id_right").unique()
    orcid_links = orcid_links.filter(pl.col("spelling").is_unique(), person_id.is_unique())
    variants = variants.with_columns(replace_ids(variants["id"], orcid_links))

    is_well_formed = name.str.contains(r"\p{Lu}") & name.str.contains(r"\p{Ll}") & ~name.str.contains(r"\s\s")
    punctuation_count = name.str.count_matches(r"[. ]")
    variants = variants.sort(is_well_formed, "uses", punctuation_count, name, descending=[True, True, True, False])
    single_id = pl.when(person_id.drop_nulls().n_unique() == 1).then(person_id.max())
    spellings = name.filter(person_id.is_null())
    name_links = variants.group_by("group").agg(spelling=spellings, id=pl.coalesce(single_id, spellings.first()))
    return pl.concat([orcid_links, name_links.explode("spelling").select("spelling", "id").drop_nulls()])


def replace_ids(ids: pl.Series, replacements: pl.DataFrame) -> pl.Series:
    """Replace each of `ids` that is a `spelling` in `replacements` by that row's `id`."""
    return ids.replace(replacements["spelling"], replacements["id"]) if replacements.height else ids
