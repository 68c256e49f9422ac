"""One module per family of commands. A docstring is its command's help."""
