"""Linking the bottom layer on machines that share no memory, in overlapping partitions, as DiskANN does."""
