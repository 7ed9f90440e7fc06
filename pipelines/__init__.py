"""The applications of the library: the command line, the papers' studies and the report."""
