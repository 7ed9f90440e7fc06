"""The temporal split, the metrics and the charts of the methods that predict the future of a log."""
