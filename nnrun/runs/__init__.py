"""The run folder: every file name, its record, and finding runs."""

from pathlib import Path

OUTPUTS = Path("outputs")
