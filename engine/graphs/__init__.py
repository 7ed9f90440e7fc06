"""Algorithms on static, integer-coded graphs and their partitions. No other package computes with igraph."""
