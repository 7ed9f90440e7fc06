"""Unoptimized reference implementation of expertise, transfers and uptake as docs/expertise.md defines them.

`length` is the conversation length, or None where snapshots are independent. An event may have the keys `continued`,
and `thread` with `thread_snapshot`, the snapshot in which that thread started.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from scipy.special import bdtrc, pdtrc
from scipy.stats import false_discovery_control

from tests.reference.paper_algorithms import list_event_pairs


@dataclass(frozen=True)
class Participation:
    """The participation of one node in one event."""

    event: int
    snapshot: int
    attributes: frozenset
    is_credited: bool
    partners: frozenset
    step: int
    trial: int
    conversation: object


def assign_conversations(events, length):
    """Return the events that are not `continued`, each with its `step`, `trial` and `conversation`."""
    events = [event for event in events if not event.get("continued")]
    starts = [event.get("thread_snapshot", event["snapshot"]) for event in events]
    pair_snapshots = {start for start, event in zip(starts, events, strict=True) if list_event_pairs(event)}
    assigned_events = []
    for index, (start, event) in enumerate(zip(starts, events, strict=True)):
        step = start if length in (None, 1) else max(sum(snapshot <= start for snapshot in pair_snapshots) - 1, 0)
        conversation = index if length is None else event.get("thread", frozenset(event["members"]))
        assigned_events.append(event | {"step": step, "trial": step // (length or 1), "conversation": conversation})
    return assigned_events


def group_entries(entries, get_key):
    """Return the lists of `entries` that have equal keys."""
    groups = defaultdict(list)
    for entry in entries:
        groups[get_key(entry)].append(entry)
    return list(groups.values())


def count_uses(entries, length):
    """Return the `uses` and `events` of one node's credited participations with one attribute."""
    steps = sorted({entry.step for entry in entries})
    if length is None:
        return len(steps), len(entries)
    runs = [[steps[0]]]
    for previous_step, step in pairwise(steps):
        if step - previous_step >= length:
            runs.append([])
        runs[-1].append(step)

    def count_conversations(unit_length):
        total = 0
        for group in group_entries(entries, lambda entry: entry.conversation):
            duration = max(entry.step for entry in group) - min(entry.step for entry in group)
            total += min(len({entry.trial for entry in group}), 1 + duration // unit_length)
        return total

    run_uses = sum(1 + (run[-1] - run[0]) // length for run in runs)
    return min(run_uses, count_conversations(5 * length - 4)), count_conversations(length)


def find_second_use(entries, length):
    """Return the snapshot after which the node of `entries` is a carrier, or infinity."""
    if not entries or count_uses(entries, length)[0] < 2:
        return math.inf
    length = length or 1
    first_step = min(entry.step for entry in entries)
    first_conversations = {entry.conversation for entry in entries if entry.step == first_step}
    later_snapshots = [
        entry.snapshot
        for entry in entries
        if entry.step - first_step >= (5 * length - 4 if entry.conversation in first_conversations else length)
    ]
    opening_snapshot = min(entry.snapshot for entry in entries if entry.step - first_step < length)
    return max(opening_snapshot, min(later_snapshots, default=max(entry.snapshot for entry in entries)))


def sum_sizes(entries):
    """Return the attribute count of `entries`. A conversation that repeats one set within a trial has it once."""
    total = 0
    for group in group_entries(entries, lambda entry: (entry.trial, entry.conversation)):
        sizes = [len(entry.attributes) for entry in group]
        total += sizes[0] if len({entry.attributes for entry in group}) == 1 else sum(sizes)
    return total


def collect_participations(events, credit="sender", keep_solo=True, length=None):
    """Return the participations by node, and the eligible events: those with attributes and an interacting member."""
    events = assign_conversations(events, length)
    nodes = {node for event in events for pair in list_event_pairs(event) for node in pair}
    participations = defaultdict(list)
    eligible_events = []
    for index, event in enumerate(events):
        members = set(event["members"]) & nodes
        pairs = list_event_pairs(event)
        if members and event["attributes"] and (pairs or keep_solo):
            eligible_events.append(event)
            attributes = frozenset(event["attributes"])
            for node in members:
                is_credited = credit == "all" or not event["sent"] or node == event["members"][0]
                partners = frozenset(member for pair in pairs if node in pair for member in pair) - {node}
                participations[node].append(
                    Participation(
                        index,
                        event["snapshot"],
                        attributes,
                        is_credited,
                        partners,
                        event["step"],
                        event["trial"],
                        event["conversation"],
                    )
                )
    return participations, eligible_events


def assign_periods(events, key="snapshot"):
    """Return the period of each `key`, numbered from 0. There are up to 64 periods, of about 200 events or more."""
    snapshots = [event[key] for event in events]
    period_count = min(max(len(snapshots) // 200, 1), 64)
    quantiles = {
        snapshot: sum(other_snapshot < snapshot for other_snapshot in snapshots) * period_count // len(snapshots)
        for snapshot in set(snapshots)
    }
    return {snapshot: sorted(set(quantiles.values())).index(quantile) for snapshot, quantile in quantiles.items()}


def compute_p_value(uses, active, expected, events, expected_events, length=None):
    """Return the p-value of a node's uses of an attribute. bdtrc and pdtrc are the binomial and Poisson P(X > k)."""
    p_value = 1
    if uses > max(expected + 1e-9, 1):
        p_value = bdtrc(uses - 1, active, expected / active) / bdtrc(0, active, expected / active)
    max_expected = uses if length is None else 2 * uses
    if events > uses > 1 and max(active / 4, 2) - 1e-9 <= expected <= max_expected + 1e-9:
        p_value = min(p_value, pdtrc(events - 1, 2 * expected_events) / pdtrc(0, 2 * expected_events))
    return float(min(p_value, 1))


def compute_expertise(events, alpha=0.05, length=None, **credit_options):
    """Return the significant tests by (node, attribute).

    Each is (uses, events, since, last snapshot, expected, expected events, p-value, q-value).
    """
    participations, eligible_events = collect_participations(events, length=length, **credit_options)
    periods = assign_periods(eligible_events, "trial")
    attribute_sets = defaultdict(list)
    for event in eligible_events:
        attribute_sets[periods[event["trial"]]].append(set(event["attributes"]))
    mean_sizes = {period: sum(map(len, sets)) / len(sets) for period, sets in attribute_sets.items()}

    tests = {}
    for node, history in participations.items():
        credited = [entry for entry in history if entry.is_credited]
        active_count = len({entry.trial for entry in credited})
        if active_count <= 1:
            continue
        # By period: n, the node's active trials, and k, its output in events of the mean size.
        outputs = {}
        for period in attribute_sets:
            entries = [entry for entry in credited if periods[entry.trial] == period]
            if entries:
                outputs[period] = len({entry.trial for entry in entries}), sum_sizes(entries) / mean_sizes[period]
        for attribute in {attribute for entry in credited for attribute in entry.attributes}:
            entries = [entry for entry in credited if attribute in entry.attributes]
            snapshots = [entry.snapshot for entry in entries]
            uses, event_count = count_uses(entries, length)
            expected = 0
            expected_events = 0
            for period, (n, k) in outputs.items():
                sets = attribute_sets[period]
                frequency = sum(attribute in attributes for attributes in sets) / len(sets)
                expected += n * (1 - (1 - frequency) ** (k / n))
                expected_events += frequency * k
            p_value = compute_p_value(uses, active_count, expected, event_count, expected_events, length)
            observed = (uses, event_count, min(snapshots), max(snapshots))
            tests[node, attribute] = (*observed, expected, expected_events, p_value)
    q_values = false_discovery_control([test[-1] for test in tests.values()]) if tests else []
    return {key: (*test, q) for (key, test), q in zip(tests.items(), q_values, strict=True) if q <= alpha and q < 1}


def iter_first_contacts(events, credit="sender", length=None):
    """Yield the first contact of each node with each attribute.

    A contact counts if the attribute already has a carrier, the node had partners in it, and the node later has
    credited events without each of those partners.
    """
    participations, eligible_events = collect_participations(events, credit, length=length)
    periods = assign_periods(eligible_events)
    credited_entries = defaultdict(list)
    for node, history in participations.items():
        for entry in (entry for entry in history if entry.is_credited):
            for attribute in entry.attributes:
                credited_entries[node, attribute].append(entry)
    second_uses = {key: find_second_use(entries, length) for key, entries in credited_entries.items()}
    carried_after = defaultdict(lambda: math.inf)
    for (_, attribute), second_use in second_uses.items():
        carried_after[attribute] = min(carried_after[attribute], second_use)
    for node, history in participations.items():
        for attribute in {attribute for entry in history for attribute in entry.attributes}:
            snapshot = min(entry.snapshot for entry in history if attribute in entry.attributes)
            first_entries = [entry for entry in history if attribute in entry.attributes and entry.snapshot == snapshot]
            partners = {partner for entry in first_entries for partner in entry.partners}
            later_entries_by_contact = {
                contact: [
                    entry for entry in history if entry.is_credited and entry.step >= contact.step + (length or 1)
                ]
                for contact in first_entries
            }
            later_entries = min(later_entries_by_contact.values(), key=len)
            later_event_count = min(
                (
                    sum(partner not in entry.partners for entry in entries)
                    for contact, entries in later_entries_by_contact.items()
                    for partner in contact.partners
                ),
                default=0,
            )
            if (
                later_event_count
                and all(entry.partners for entry in first_entries)
                and snapshot > carried_after[attribute]
            ):
                uses = [
                    entry.snapshot
                    for entry in later_entries
                    if attribute in entry.attributes and entry.snapshot > snapshot and not entry.partners & partners
                ]
                yield {
                    "target": node,
                    "attribute": attribute,
                    "snapshot": snapshot,
                    "events": [entry.event for entry in first_entries],
                    "adopted": min(uses, default=None),
                    "carriers": {
                        partner for partner in partners if second_uses.get((partner, attribute), math.inf) < snapshot
                    },
                    "stratum": (
                        attribute,
                        any(entry.is_credited for entry in first_entries),
                        later_event_count.bit_length(),
                        periods[snapshot] // 16,
                    ),
                }


def list_transfers(contacts):
    """Return the sorted (carrier, target, attribute, snapshot, adoption snapshot) of the adopted contacts."""
    return sorted(
        (source, contact["target"], contact["attribute"], contact["snapshot"], contact["adopted"])
        for contact in contacts
        for source in contact["carriers"]
        if contact["adopted"] is not None
    )


def compute_uptake(contacts, is_selected=lambda contact: True):
    """Return the number of selected exposures with controls, and their observed and expected adoptions."""
    controls = defaultdict(list)
    for contact in contacts:
        if not contact["carriers"]:
            controls[contact["stratum"]].append(contact["adopted"] is not None)
    control_rates = {stratum: sum(outcomes) / len(outcomes) for stratum, outcomes in controls.items()}
    exposures = [
        contact
        for contact in contacts
        if contact["carriers"] and contact["stratum"] in control_rates and is_selected(contact)
    ]
    adoption_count = sum(contact["adopted"] is not None for contact in exposures)
    expected = math.fsum(control_rates[contact["stratum"]] for contact in exposures)
    return len(exposures), adoption_count, expected
