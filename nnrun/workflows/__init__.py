"""What the commands do, as plain functions that print nothing."""
