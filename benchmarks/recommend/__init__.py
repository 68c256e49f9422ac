"""The user graph and its recommendations, beside their peers. docs/performance-recommend.md has the results."""
