"""Conversion of any input to an integer-coded network. `pipeline.py` is the entry point.

Imports run one way: files, batch, side_outputs, reader < entities < inference < readers < sources, side_inputs
< events < staging < pipeline.
"""
