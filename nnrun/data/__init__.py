"""A file for each source of examples, and the split of their rows."""
