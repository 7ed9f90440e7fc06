"""The tables of `activity`, computed literally. An event has `members`, `sent`, `period` (an integer) and `weight`."""

from itertools import combinations


def list_interactions(event):
    """Return each (source, target) of an event: the sender with each recipient, or else every pair."""
    members = event["members"]
    return [(members[0], member) for member in members[1:]] if event["sent"] else list(combinations(members, 2))


def list_contacts(events, node):
    """Return (partner, event, is_source) for each interaction of `node`."""
    return [
        (target if source == node else source, event, source == node)
        for event in events
        for source, target in list_interactions(event)
        if node in (source, target)
    ]


def divide(numerator, denominator):
    return numerator / denominator if denominator else None


def compute_node_activity(events, groups):
    """Return the values of `node_activity` from `events` to `weight`, by node and period."""
    has_direction = any(event["sent"] for event in events)
    last_period = max(event["period"] for event in events)
    rows = {}
    for node in {member for event in events for member in event["members"]}:
        own_events = [event for event in events if node in event["members"]]
        known_partners = set()
        for period in range(min(event["period"] for event in own_events), last_period + 1):
            current = [event for event in own_events if event["period"] == period]
            contacts = list_contacts(current, node)
            partners = {partner for partner, _, _ in contacts}
            recipients = {partner for partner, event, is_source in contacts if event["sent"] and is_source}
            senders = {partner for partner, event, is_source in contacts if event["sent"] and not is_source}
            sent_count = sum(event["sent"] and event["members"][0] == node for event in current)
            grouped = [(partner, event) for partner, event, _ in contacts if node in groups and partner in groups]
            external_weight = sum(event["weight"] for partner, event in grouped if groups[partner] != groups[node])
            rows[node, period] = (
                len(current),
                sent_count if has_direction else None,
                sum(event["sent"] for event in current) - sent_count if has_direction else None,
                len(partners),
                len(partners - known_partners),
                divide(len(recipients & senders), len(recipients | senders)),
                divide(external_weight, sum(event["weight"] for _, event in grouped)),
                sum(event["weight"] for _, event, _ in contacts),
            )
            known_partners |= partners
    return rows


def compute_group_activity(events, groups):
    """Return the `weight`, `share` and `sent` of `group_activity`, by group, other and period."""
    has_direction = any(event["sent"] for event in events)
    interactions = [
        (groups[source], groups[target], event)
        for event in events
        for source, target in list_interactions(event)
        if source in groups and target in groups
    ]
    rows = {}
    for source_group, target_group, first_event in interactions:
        current = [(*ends, event) for *ends, event in interactions if event["period"] == first_event["period"]]
        for group, other in ((source_group, target_group), (target_group, source_group)):
            weight = sum(event["weight"] for *ends, event in current if set(ends) == {group, other})
            member_weight = sum(event["weight"] * ends.count(group) for *ends, event in current)
            sent = sum(event["weight"] for *ends, event in current if event["sent"] and ends == [group, other])
            share = weight * (2 if group == other else 1) / member_weight
            rows[group, other, first_event["period"]] = (weight, share, sent if has_direction else None)
    return rows
