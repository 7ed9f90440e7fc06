"""Attribute counts per node: Silva et al.'s classification, its permutation test and its sharding."""
