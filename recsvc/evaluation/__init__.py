"""How good the recommendations are, and the settings that make them better."""
