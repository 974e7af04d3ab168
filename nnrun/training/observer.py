"""How a workflow tells of its progress."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nnrun.engine.jobs import Event
    from nnrun.runs.folder import RunFolder


class Observer:
    """Ignores everything. The terminal's display and a sweep's pruning override what they need."""

    def note(self, text: str) -> None:
        """Something that the user should know, though the work goes on."""

    def downloading(self, name: str, done: int, total: int | None) -> None:
        """Bytes of a file have arrived."""

    def started(self, run: RunFolder) -> None:
        """The run's folder exists, and its record describes the data and the model."""

    def progress(self, event: Event) -> None:
        """Steps or an epoch are done. Raising `Pruned` ends the run."""

    def concluded(self, run: RunFolder, verdict: list[str]) -> None:
        """The run is complete. The verdict is empty where the report was skipped."""


class Pruned(Exception):
    """The run is not worth finishing."""


SILENT = Observer()
