"""Entity resolution: id encoding, name normalization, aliases and node filters."""
