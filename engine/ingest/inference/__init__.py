"""Inference of an input's format, dialect, column roles, timestamps, direction, weights and list syntax."""
