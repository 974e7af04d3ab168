"""What a report found. It is kept in the run folder, so that the page outlives the data."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from nnrun.files import write_text
from nnrun.runs.folder import ANALYSIS
from nnrun.scoring.segments import Segment

Outcome = Literal["better", "worse", "unclear"]
Pattern = Literal[
    "still learning", "overfitting", "check the data", "converged", "stuck", "diverging"
]
Section = Literal["training", "predictions", "inputs"]


class Comparison(BaseModel):
    """The network beside one baseline, on the same rows."""

    baseline: str
    value: float
    p_value: float
    outcome: Outcome
    beats_a_guess: bool = False
    """Whether the baseline itself is clearly better than the constant guess."""


class Estimate(BaseModel):
    metric: str
    target: str | None = None
    """Set where this is about one of several targets."""
    value: float
    interval: tuple[float, float] | None
    """At 95%. One row, or one group, gives none."""
    comparisons: list[Comparison]
    is_undecidable: bool = False
    """So few rows or groups are held out that no gap could be significant."""

    def outcome(self, baseline: str) -> Outcome | None:
        return next((c.outcome for c in self.comparisons if c.baseline == baseline), None)


class Verdict(BaseModel):
    part: str
    rows: int
    headline: Estimate
    by_target: list[Estimate]
    beside: list[Estimate] = []
    conclusion: str
    cautions: list[str]
    method: list[str]
    baseline_scores: dict[str, dict[str, float]]


class Reading(BaseModel):
    """Of the learning curves."""

    pattern: Pattern
    evidence: str
    next_step: str


class ClassScores(BaseModel):
    label: str
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None


class Threshold(BaseModel):
    value: float
    sought: str
    """The class whose F1 it maximises on the validation rows."""
    at_half: dict[str, float]
    at_value: dict[str, float]


class Importance(BaseModel):
    part: str
    rows: int
    metric: str
    by_column: dict[str, float]
    """How much worse the metric gets when a column is shuffled, largest first."""


class Coverage(BaseModel):
    """The share of the test rows that lie in their intervals."""

    level: float
    covered: float


class Plot(BaseModel):
    name: str = Field(pattern=r"^\w+$")
    """Its file's stem, so a stored one may not lead out of the folder."""
    section: Section
    caption: str
    png: bytes = Field(b"", exclude=True, repr=False)


class Shown(BaseModel):
    """A cell of text, or the name of a photo with a small copy of it."""

    column: str
    text: str
    jpeg: str = Field(default="", pattern=r"^[\w+/=]*$")


class Mistake(BaseModel):
    row: int
    truth: str
    predicted: str
    inputs: list[Shown]


class Analysis(BaseModel):
    verdict: Verdict | None = None
    reading: Reading | None = None
    classes: list[ClassScores] = []
    threshold: Threshold | None = None
    importance: Importance | None = None
    coverage: Coverage | None = None
    weak_segments: list[Segment] | None = None
    mistakes: list[Mistake] = []
    plots: list[Plot] = []

    def save(self, run: Path) -> None:
        write_text(run / ANALYSIS, self.model_dump_json(indent=1))

    @classmethod
    def load(cls, run: Path) -> Analysis | None:
        try:
            return cls.model_validate_json((run / ANALYSIS).read_bytes())
        except OSError, ValueError:  # it can be made again, so its loss is no error
            return None
