"""The user K-NN graph by greedy filtering, and recommendations from it."""
