"""Random partitions, measures and feature allocations."""
