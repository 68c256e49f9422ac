"""Documents and purchases as flat arrays, alike in a generation and in the journal's layers."""
