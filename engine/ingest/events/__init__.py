"""Construction of events: members, intervals, deduplication, attributes and snapshots."""
