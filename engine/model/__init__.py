"""The data model of a network: events on a timeline, and the interactions and meetings that derive from them."""
