"""Errors, paths, options and the `Method` protocol. Every layer imports these, and they import nothing heavy."""

__version__ = "0.1.0"
