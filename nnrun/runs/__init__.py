"""The run folder: every file name, its record, and finding runs."""

from pathlib import Path

OUTPUTS = Path("outputs")
PARTS = ("train", "validation", "test")  # stored runs number them in this order
