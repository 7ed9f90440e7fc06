"""Detection of nodes that are likely one person, for the user to review. Nothing here merges nodes."""

import polars as pl

from tieframe.ingest.entities.author_names import reorder_initials_first
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.kernels.arrays import flatten_lists
from tieframe.model.network import Network

# Letters that Unicode does not decompose into a base letter and a diacritic.
_TRANSLITERATIONS = {"ł": "l", "ø": "o", "đ": "d", "ß": "ss", "æ": "ae", "œ": "oe", "\u0131": "i"}
_PHONE_NUMBER_PATTERN = r"^\+?\(?\d(?:[ ()./-]*\d){6,16}$"
_MAX_COUNTRY_CODE_DIGITS = 3
_PERSONAL_NAME_PATTERN = r"^['\"]?\pL[^@\d]*[\s.,]\pL[^@\d]*$"
_JOINED_INITIALS_PATTERN = r"^((?:\p{Lu} )*\p{Lu})(\p{Lu}{1,2}\b)"
# A longer run of capitals is taken for a word.
_MAX_JOINED_INITIALS = 3


def find_likely_aliases(network: Network) -> pl.DataFrame:
    """Return one row per likely `alias` of a `node`, sorted by node and alias.

    The other columns are `reason`, `alias_name`, `node_name`, `alias_events` and `node_events`.
    """
    ids = cast_ids_to_string(network.nodes["node"])
    nodes = pl.DataFrame({"id": ids, "name": network.nodes.get_column("label", default=ids)}).with_row_index("code")
    nodes = nodes.with_columns(events=pl.lit(0, pl.Int64))
    person_codes = nodes.filter(pl.col("name").str.contains(_PERSONAL_NAME_PATTERN))["code"]
    pairs = _match_phone_numbers(nodes)
    if len(person_codes) or pairs.height:
        chunk_counts = network.event_log.map_chunks(lambda chunk: flatten_lists(chunk["members"]).value_counts())
        codes, event_counts = chunk_counts.collect().group_by("members").sum()
        nodes = nodes.with_columns(nodes["events"].scatter(codes, event_counts))
        people = _add_name_tokens(nodes[person_codes])
        equivalent_pairs = _match_equivalent_names(people)
        remaining_people = people.join(equivalent_pairs, left_on="code", right_on="alias", how="anti")
        pairs = pl.concat([pairs, equivalent_pairs, _match_abbreviated_names(remaining_people)])
        pairs = _drop_cooccurring_pairs(pairs, network)
    aliases = nodes[pairs["alias"]]
    targets = nodes[pairs["node"]]
    columns = {
        "alias": aliases["id"],
        "node": targets["id"],
        "reason": pairs["reason"],
        "alias_name": aliases["name"],
        "node_name": targets["name"],
        "alias_events": aliases["events"],
        "node_events": targets["events"],
    }
    return pl.DataFrame(columns).sort("node", "alias")


def _match_phone_numbers(nodes: pl.DataFrame) -> pl.DataFrame:
    """Return the codes `alias` and `node`, and the `reason`, for ids that are one phone number in two notations.

    Notations differ in punctuation, in + or 00, or in the country code and the leading 0. The node is the
    international notation. Ids of digits alone match only such a node, as they need not be phone numbers.
    """
    number = pl.col("id")
    numbers = nodes.filter(number.str.contains(_PHONE_NUMBER_PATTERN)).select(
        "code",
        "id",
        digits=number.str.replace("(0)", "", literal=True).str.replace_all(r"\D", "").str.strip_chars_start("0"),
        is_international=number.str.starts_with("+"),
        is_formatted=number.str.contains(r"\D"),
    )
    numbers = numbers.sort(~pl.col("is_international"), ~pl.col("is_formatted"), number.str.len_bytes(), "id")
    canonical_numbers = numbers.filter("is_formatted").unique("digits", keep="first", maintain_order=True)
    international_numbers = canonical_numbers.filter("is_international")
    national_numbers = pl.concat(
        international_numbers.select(pl.col("digits").str.slice(length), node="code")
        for length in range(1, _MAX_COUNTRY_CODE_DIGITS + 1)
    ).filter(pl.col("digits").is_unique())
    targets = pl.concat([national_numbers, canonical_numbers.select("digits", node="code")])
    pairs = numbers.join(targets.unique("digits", keep="first"), on="digits").filter(pl.col("code") != pl.col("node"))
    return pairs.select(alias="code", node="node", reason=pl.lit("notation of a phone number"))


def _add_name_tokens(people: pl.DataFrame) -> pl.DataFrame:
    """Tokenize each `name`, and keep the people whose name has several words.

    The added columns are `words` (in lower case and without diacritics, each initial separate and the family name
    last), `is_address` (the id is an e-mail address) and `has_id` (it is neither that nor the name).
    """
    normalized_name = reorder_initials_first(
        pl.col("name").str.strip_chars("'\"").str.normalize("NFKD").str.replace_all(r"\pM", "")
    )
    # In "JR Lee" the capitals are initials, whereas in "AL LEE" they are not. Each pass splits off one initial.
    has_lower_case = pl.col("name").str.contains(r"\p{Ll}")
    for _ in range(_MAX_JOINED_INITIALS - 1):
        split_name = normalized_name.str.replace(_JOINED_INITIALS_PATTERN, "$1 $2")
        people = people.with_columns(
            normalized_name=pl.when(has_lower_case).then(split_name).otherwise(normalized_name)
        )
        normalized_name = pl.col("normalized_name")
    folded_name = normalized_name.str.to_lowercase().str.replace_many(_TRANSLITERATIONS)
    is_address = pl.col("id").str.contains("@", literal=True)
    people = people.with_columns(
        words=folded_name.str.replace_all("['\u2019]", "").str.extract_all(r"\pL+"),
        is_address=is_address,
        has_id=(pl.col("id") != pl.col("name")) & ~is_address,
    )
    return people.filter(pl.col("words").list.len() > 1)


def _match_equivalent_names(people: pl.DataFrame) -> pl.DataFrame:
    """Return the codes `alias` and `node`, and the `reason`, for names that have the same words.

    The node is the one with an id, or else with the most events. Names with two ids are different people.
    """
    words = pl.col("words")
    is_initial = pl.element().str.len_chars() == 1
    key = pl.concat_list(words.list.filter(is_initial), words.list.filter(~is_initial).list.sort()).list.join(" ")
    people = people.with_columns(key=key).filter(pl.col("key").is_duplicated(), pl.sum("has_id").over("key") < 2)
    is_unquoted = ~pl.col("name").str.contains("^['\"]")
    preferences = [pl.col("has_id"), is_unquoted, pl.col("events"), pl.col("name").str.len_bytes()]
    people = people.sort(*preferences, "id", descending=[*[True] * len(preferences), False])

    def is_equal_to_canonical(value: pl.Expr) -> pl.Expr:
        """Return whether `value` equals that of the first row with the same key."""
        return value == value.first().over("key")

    non_ascii_letters = pl.col("name").str.to_lowercase().str.extract_all(r"[^\x00-\x7f]").list.join("")
    reason = (
        pl.when("is_address", is_equal_to_canonical(pl.col("is_address")))
        .then(pl.lit("one name on two addresses"))
        .when(~is_equal_to_canonical(words.list.join(" ")))
        .then(pl.lit("name order"))
        .when(~is_equal_to_canonical(non_ascii_letters))
        .then(pl.lit("accents"))
        .otherwise(pl.lit("punctuation or name order"))
    )
    pairs = people.select(alias="code", node=pl.first("code").over("key"), reason=reason)
    return pairs.filter(pl.col("alias") != pl.col("node"))


def _match_abbreviated_names(people: pl.DataFrame) -> pl.DataFrame:
    """Return the codes `alias` and `node`, and the `reason`, for names that abbreviate exactly one fuller name.

    An abbreviation has the first name or its initial, optionally the middle initials, and the family name.
    """
    words = pl.col("words")
    initial = pl.element().str.head(1)
    first_name = words.list.head(1)
    first_initial = first_name.list.eval(initial)
    middle_initials = words.list.slice(1, words.list.len() - 2).list.eval(initial)
    family_name = words.list.tail(1)
    abbreviation_forms = (
        (first_name, family_name),
        (first_name, middle_initials, family_name),
        (first_initial, family_name),
        (first_initial, middle_initials, family_name),
    )
    people = people.select("code", "has_id", "words", form=words.list.join(" "))
    abbreviations = pl.concat(
        people.select(node="code", node_has_id="has_id", form=pl.concat_list(*form).list.join(" "), full_form="form")
        for form in abbreviation_forms
    )
    abbreviations = abbreviations.filter(pl.col("form") != pl.col("full_form")).unique()
    unique_names = people.select("form", "has_id", alias="code").filter(pl.col("form").is_unique())
    pairs = unique_names.join(abbreviations, on="form")
    # A name that itself abbreviates another is not a further candidate.
    pairs = pairs.filter(~pl.col("node").is_in(pairs["alias"].implode()))
    pairs = pairs.filter(pl.col("alias").is_unique(), ~(pl.col("has_id") & pl.col("node_has_id")))
    return pairs.select("alias", "node", reason=pl.lit("initials"))


def _drop_cooccurring_pairs(pairs: pl.DataFrame, network: Network) -> pl.DataFrame:
    """Drop the pairs that share an event without a sender.

    Two authors of one paper are two people, whereas one message may well go to both addresses of one person.
    """
    paired_codes = pl.concat([pairs["alias"], pairs["node"].alias("alias")]).cast(pl.Int32).implode()

    def find_cooccurring_aliases(events: pl.DataFrame) -> pl.DataFrame:
        """Return each `alias` that shares one of `events` with its node."""
        members = events.filter(~pl.col("sent")).select("members").with_row_index("event").explode("members")
        members = members.filter(pl.col("members").is_in(paired_codes))
        members = members.select("event", alias=pl.col("members").cast(pl.UInt32))
        alias_events = members.join(pairs, on="alias")
        return alias_events.join(members.rename({"alias": "node"}), on=["event", "node"]).select("alias")

    return pairs.join(network.event_log.map_chunks(find_cooccurring_aliases).collect(), on="alias", how="anti")
