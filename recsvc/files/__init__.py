"""Import from the files that people have, and export."""
