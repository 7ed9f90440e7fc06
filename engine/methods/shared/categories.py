"""The names of roles, member states and tie classes. A name's index is its integer code in the SQL macros."""

ROLES = ("closure", "brokerage", "innocuous")
STATES = ("strong", "weak", "non-relevant")
CLASSES = ("friend", "bridge", "acquaintance", "random")
RANDOM = CLASSES.index("random")
