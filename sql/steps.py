"""The chains of macros behind roles, strength and expertise, declared once.

A step names a table and the macro call that computes it. The engine runs the steps one at a time in each shard, so that
DuckDB plans every step with the statistics of its inputs. The documented macros in `roles.sql` and the
`*_chain.sql` files run the same steps as the CTEs of one query, which `expand_step_placeholder` writes into them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

_STEP_PLACEHOLDER = "{{steps}}"
_CTE_PREFIX = "_step_"
"""Prevents a CTE of a documented macro from shadowing the user's table."""


@dataclass(frozen=True)
class Step:
    """A table that is computed by calling `macro` on the tables `inputs` and the scalar `parameters`."""

    table: str
    macro: str
    inputs: tuple[str, ...]
    parameters: tuple[str, ...] = ()
    is_materialized: bool = True
    """False for a step that streams into its only consumer."""

    def format_query(self, table_prefix: str = "", /, **values: object) -> str:
        """Return the step's query. `values` are SQL expressions by parameter name, and unused ones are ignored.

        >>> MEMBER_STATES.format_query(edge_rule="'paper'")
        "FROM tf_member_states('fences', 'paper')"
        """
        arguments = [f"'{table_prefix}{table}'" for table in self.inputs]
        arguments += [str(values[parameter]) for parameter in self.parameters]
        return f"FROM {self.macro}({', '.join(arguments)})"

    def format_create_statement(self, **values: object) -> str:
        """Return the statement that defines the step in a session: a temporary table, or a view if it streams."""
        relation_kind = "TABLE" if self.is_materialized else "VIEW"
        return f"CREATE TEMP {relation_kind} {self.table} AS {self.format_query(**values)}"

    def format_cte(self, **values: object) -> str:
        """Return the step as a CTE of a documented macro."""
        keyword = "AS MATERIALIZED" if self.is_materialized else "AS"
        return f"{_CTE_PREFIX}{self.table} {keyword} ({self.format_query(_CTE_PREFIX, **values)})"


# Roles. The input is `members`, as attribute_counts.sql defines it.
TRIPLES = Step("triples", "tf_member_triples", ("members",), is_materialized=False)
CREDITED_TRIPLES = replace(TRIPLES, macro="tf_credited_triples")
_COUNTS = Step("counts", "tf_attribute_counts", ("triples",))
_ALL_COUNTS = Step("all_counts", "tf_all_member_counts", ("members", "counts"), is_materialized=False)
_ACTIVITY = Step("activity", "tf_activity", ("members", "counts"))
_FENCES_BY_RULE = {
    "iqr": Step("fences", "tf_iqr_fences", ("activity", "counts"), ("low", "high", "factor", "min_count")),
    "z-score": Step("fences", "tf_z_score_fences", ("activity", "counts"), ("z_cutoff", "min_count")),
}
MEMBER_STATES = Step("states", "tf_member_states", ("fences",), ("edge_rule",), is_materialized=False)
FINAL_FENCES = Step("final_fences", "tf_final_fences", ("fences",))
CLASSIFIED_NODES = Step("nodes", "tf_classified_nodes", ("final_fences",), is_materialized=False)
FINAL_ATTRIBUTES = Step("final_attributes", "tf_final_attributes", ("counts", "final_fences"), is_materialized=False)
ROLE_HISTORY = Step("role_history", "tf_role_history", ("fences",))
ATTRIBUTE_HISTORY = Step("attribute_history", "tf_attribute_history", ("counts", "fences"))


def list_fence_steps(outlier_rule: str = "iqr", *, only_senders: bool = False) -> list[Step]:
    """Return the steps from `members` and `triples` to `counts` and `fences`.

    Args:
        outlier_rule: "iqr" or "z-score".
        only_senders: Whether `triples` omits uncredited members. They still have a state in the event, which follows
            from their counts in other events.
    """
    activity_steps = [_ACTIVITY]
    if only_senders:
        activity_steps = [_ALL_COUNTS, replace(_ACTIVITY, inputs=("members", "all_counts"))]
    return [_COUNTS, *activity_steps, _FENCES_BY_RULE[outlier_rule]]


# Expertise, per node. The inputs are `members`, `incidences` and `periods`, as transfers.sql defines them.
_LENGTH_PARAMETER = ("conversation_length",)
NODE_STEPS = (
    Step("partners", "tf_partners", ("members", "incidences"), _LENGTH_PARAMETER),
    Step("histories", "tf_histories", ("members",)),
    Step("recurrences", "tf_recurrences", ("members", "histories")),
    Step("repeats", "tf_repeats", ("recurrences", "members"), _LENGTH_PARAMETER),
    Step("node_attribute_counts", "tf_node_attribute_counts", ("histories",)),
    Step(
        "first_contacts",
        "tf_first_contacts",
        ("histories", "recurrences", "partners"),
        _LENGTH_PARAMETER,
        is_materialized=False,
    ),
)
CONTACTS = Step("contacts", "tf_stratified_contacts", ("first_contacts", "periods"))
FIRST_USES = Step("first_uses", "tf_first_uses", ("histories",))

# The significance test, which roles also run. With independent snapshots, they derive `repeats` from `counts`.
REPEATED_COUNTS = Step("repeats", "tf_repeated_counts", ("counts",))
CONVERSATION_REPEATS = Step("repeats", "tf_conversation_repeats", ("members",), _LENGTH_PARAMETER)
POPULARITY = Step("popularity", "tf_popularity", ("events",))
TESTED_NODE_STEPS = (
    Step("period_activity", "tf_period_activity", ("members",), _LENGTH_PARAMETER),
    Step("tested_nodes", "tf_tested_nodes", ("period_activity",)),
)
TEST_TOTALS = Step("test_totals", "tf_test_totals", ("node_attribute_counts", "tested_nodes"))
CANDIDATES = Step(
    "candidates",
    "tf_expertise_candidates",
    ("repeats", "period_activity", "tested_nodes", "popularity"),
    ("alpha", "repeat_count", "test_count", *_LENGTH_PARAMETER),
)
EXPERTS = Step("experts", "tf_significant_attributes", ("candidates",), ("test_count", "alpha"))

# Expertise, per attribute.
ATTRIBUTE_STEPS = (
    Step("exposures", "tf_exposures", ("contacts", "repeats", "experts")),
    Step("matched_exposures", "tf_matched_exposures", ("contacts", "exposures", "repeats")),
)
TRANSFERS = Step("transfers", "tf_adopted_exposures", ("exposures",), is_materialized=False)
ATTRIBUTE_UPTAKE = Step("attribute_uptake", "tf_attribute_uptake", ("matched_exposures",), is_materialized=False)
UPTAKE = Step("uptake", "tf_uptake_ratios", ("attribute_uptake",), is_materialized=False)
INFLUENCE = Step("influence", "tf_influence", ("exposures", "matched_exposures"))
REGULARS = Step("regulars", "tf_regulars", ("repeats",))
SPREAD = Step("spread", "tf_spread", ("first_uses", "exposures", "experts", "time_bins"))

# Strength. The inputs are `meetings` and `directed_interactions`, as strength.sql defines them.
MEASURE_STEPS = (
    Step("weight_scale", "tf_weight_scale", ("meetings",)),
    Step("node_totals", "tf_scaled_node_totals", ("meetings", "weight_scale")),
    Step("tie_totals", "tf_tie_totals", ("meetings", "node_totals", "weight_scale")),
)
TIE_MEASURES = Step(
    "tie_measures", "tf_tie_measures", ("tie_totals", "directed_interactions", "weight_scale"), is_materialized=False
)

# The significance of ties. The input `tested_meetings` is the `meetings` of significance.sql.
ENCOUNTERS = Step("encounters", "tf_encounters", ("tested_meetings",), _LENGTH_PARAMETER, is_materialized=False)
TESTED_TIES = Step("tested_ties", "tf_numbered_ties", ("encounters",))
WINDOW_DEGREES = Step("degrees", "tf_window_degrees", ("tested_meetings",), _LENGTH_PARAMETER)
TIE_SIGNIFICANCE = Step(
    "tie_significance", "tf_tie_significance", ("tested_ties", "degrees"), ("is_two_mode",), is_materialized=False
)

# Activity. The input is `contacts`, as node_activity.sql defines it.
ACTIVE_PERIODS = Step("active_periods", "tf_active_periods", ("contacts",), ("weight_bound", "has_direction"))
NODE_ACTIVITY = Step(
    "node_activity", "tf_zero_filled_periods", ("active_periods",), ("period_count",), is_materialized=False
)

_STEPS_BY_SCRIPT: dict[str, Sequence[Step]] = {
    "activity_chain": [ACTIVE_PERIODS, NODE_ACTIVITY],
    "measures_chain": [*MEASURE_STEPS, TIE_MEASURES],
    "strength_chain": [ENCOUNTERS, TESTED_TIES, WINDOW_DEGREES, TIE_SIGNIFICANCE],
    "roles": [*list_fence_steps(), MEMBER_STATES, FINAL_FENCES, CLASSIFIED_NODES, FINAL_ATTRIBUTES],
    "expertise_chain": [
        *NODE_STEPS,
        CONTACTS,
        POPULARITY,
        *TESTED_NODE_STEPS,
        TEST_TOTALS,
        CANDIDATES,
        EXPERTS,
        *ATTRIBUTE_STEPS,
        TRANSFERS,
        ATTRIBUTE_UPTAKE,
        UPTAKE,
    ],
}
# The engine computes these parameters outside its shards. A documented macro has the complete tables.
COMPUTED_PARAMETERS = {
    "weight_bound": f"(SELECT weight_bound FROM {_CTE_PREFIX}activity_parameters)",
    "has_direction": f"(SELECT has_direction FROM {_CTE_PREFIX}activity_parameters)",
    "period_count": f"(SELECT count(*) FROM {_CTE_PREFIX}period_starts)",
    "conversation_length": f"(SELECT length FROM {_CTE_PREFIX}conversation)",
    "is_two_mode": f"(SELECT has_two_modes FROM {_CTE_PREFIX}modes)",
    "repeat_count": f"(SELECT count(*) FROM {_CTE_PREFIX}repeats)",
    "test_count": f"(SELECT total_tests FROM {_CTE_PREFIX}test_totals)",
}


def expand_step_placeholder(script_name: str, script: str) -> str:
    """Return `script` with `{{steps}}` replaced by the CTEs of its chain.

    A step's parameter that is not computed refers to the enclosing macro's parameter of the same name.
    """
    steps = _STEPS_BY_SCRIPT.get(script_name, ())
    values = {parameter: parameter for step in steps for parameter in step.parameters} | COMPUTED_PARAMETERS
    return script.replace(_STEP_PLACEHOLDER, ",\n".join(step.format_cte(**values) for step in steps))
