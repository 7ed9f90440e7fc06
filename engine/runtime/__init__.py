"""The execution infrastructure: resource limits, spill files, DuckDB sessions, executors and progress."""
