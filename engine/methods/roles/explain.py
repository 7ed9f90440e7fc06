"""The explanation of a node's role, recomputed from its rows of the table `events`."""

from typing import Any

from tieframe.methods.shared.attributes.fences import store_fences
from tieframe.methods.shared.categories import ROLES
from tieframe.methods.shared.options import RolesOptions
from tieframe.results.rich_text import Section, format_count
from tieframe.runtime.session import Session

_MAX_DISPLAY_ROWS = 12
# The node's events as the table `members` of the macros, with its active snapshots numbered from 1.
_NODE_EVENTS_SQL = """
SELECT
    row_number() OVER () AS member, 0 AS node, snapshot AS snapshot_start,
    dense_rank() OVER (ORDER BY snapshot) AS snapshot, attributes,
    $credit_all OR NOT has_sender OR members[1] = $node AS credited
FROM events
WHERE list_contains(members, $node)"""
_ATTRIBUTE_COUNTS_SQL = f"""
SELECT
    attribute, max(uses) AS snapshots,
    if(snapshots > (SELECT arg_max(threshold, snapshot) FROM fences), 'yes', 'no') AS relevant
FROM counts
GROUP BY attribute
ORDER BY snapshots DESC, attribute
LIMIT {_MAX_DISPLAY_ROWS}"""
# The sampled snapshots are evenly spaced, and include the last.
_ROLE_HISTORY_SQL = f"""
WITH relevance_intervals AS (FROM tf_attribute_history('counts', 'fences')),
sampled_fences AS (
    FROM fences
    WHERE is_representative
    QUALIFY (count(*) OVER () - snapshot) % ceil(count(*) OVER () / {_MAX_DISPLAY_ROWS})::INT = 0
)
SELECT
    snapshot_start AS snapshot, attribute_count AS attributes, max_uses AS "top count", fence,
    tf_role_name(tf_node_role(max_uses, threshold, active_snapshots)) AS role,
    (
        SELECT list(attribute ORDER BY since, attribute)[:5] FROM relevance_intervals
        WHERE since <= sampled_fences.snapshot AND coalesce(until > sampled_fences.snapshot, true)
    ) AS "relevant (up to 5)"
FROM sampled_fences
JOIN (SELECT member, snapshot_start FROM members) USING (member)
ORDER BY snapshot_start"""


def explain_role(session: Session, node: Any, options: RolesOptions) -> Section:
    """Return the role of `node` with its reason, its attribute counts and its history. `session` has the results."""
    node_rows = session.fetch_frame("FROM node_roles WHERE node = $node", node=node)
    if node_rows.is_empty():
        return Section("Role").add_blocks(
            f"None: it is active in fewer than {options.min_activity} snapshots (--min-activity)."
        )
    row = node_rows.row(0, named=True)
    section = Section(f"Role: {row['role']}").add_blocks(
        f"Why: {row['reason']}. It was active in {format_count(row['active_snapshots'], 'snapshot')}, with "
        f"{format_count(row['attribute_count'], 'attribute')}, of which {len(row['relevant']):,} end relevant."
    )
    is_significant = row.get("beyond_chance")
    if is_significant is not None:
        section.add_blocks(
            "Beyond chance: it has a relevant attribute more often than that attribute's popularity explains."
            if is_significant
            else "Within chance: its activity and their popularity can explain its relevant attributes."
        )
    if row["attribute_count"]:
        credit_all = options.attribution.credit != "sender"
        session.create_temp_table("members", _NODE_EVENTS_SQL, node=node, credit_all=credit_all)
        store_fences(session, options)
        section.add_blocks(
            f"An attribute is relevant if it is had in more than {row['fence']:g} snapshots, the fence:",
            session.fetch_frame(_ATTRIBUTE_COUNTS_SQL),
        )
        history = session.fetch_frame(_ROLE_HISTORY_SQL)
        is_sampled = history.height < row["active_snapshots"]
        section.add_blocks("Over time (a selection):" if is_sampled else "Over time:", history)
    return section.add_blocks(format_interaction_role_counts(session, "$node IN (source, target)", node=node))


def format_interaction_role_counts(session: Session, condition: str, **parameters: Any) -> str | None:
    """Return a sentence that counts by role the interactions that meet the SQL `condition`, or None if none does."""
    query = f"SELECT role, count(*) FROM interaction_roles WHERE {condition} GROUP BY role"
    counts = dict(session.fetch_frame(query, **parameters).rows())
    if not counts:
        return None
    return f"Interactions: {', '.join(f'{counts.get(role, 0):,} {role}' for role in ROLES)}."
