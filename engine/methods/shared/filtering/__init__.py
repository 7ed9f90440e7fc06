"""Tie filters, their calibration on held-out snapshots, and their comparison."""
