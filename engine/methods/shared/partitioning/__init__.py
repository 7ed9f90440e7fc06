"""The recommended partition: edge weights, ensembles, consensus, structure tests and names."""
