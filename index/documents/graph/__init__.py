"""Building the layers of the graph."""
