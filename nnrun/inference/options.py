"""What may be asked of a prediction besides itself, the same through every door."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral

from nnrun.errors import refusal
from nnrun.inference.guides import Guides
from nnrun.inference.intervals import Intervals
from nnrun.inference.predictor import Predictor
from nnrun.inference.reasons import Reasons
from nnrun.runs.folder import RunFolder
from nnrun.scoring.costs import Costs
from nnrun.wording import number


@dataclass(frozen=True)
class Options:
    threshold: float | None = None
    cost: str | Mapping[str, float] | None = None
    interval: float | None = None
    explain: int | None = None
    keep: str | Sequence[str] | None = None

    @property
    def costs(self) -> Costs | None:
        return None if self.cost is None else Costs.of(self.cost)


class Adviser:
    """Fits options to a run's predictor. It loads what they need once, and only if asked."""

    def __init__(self, run: RunFolder, predictor: Predictor) -> None:
        self._run, self._plain, self._head = run, predictor, predictor.preprocessor.head
        self._guides: Guides | None = None

    def predictor(self, options: Options) -> Predictor:
        predictor, extras = self._plain.with_threshold(self.threshold(options)), []
        if options.interval is not None:
            Intervals.check(self._head, options.interval)
            intervals = Intervals.of(self._head, self._stored("interval"), options.interval)
            extras.append(intervals.columns)
        if options.explain is not None:
            if not (isinstance(options.explain, Integral) and options.explain > 0):
                raise refusal("explain", "Give the number of reasons for each row, such as 3.")
            extras.append(partial(self._reasons.columns, count=options.explain))
        if options.keep and predictor.preprocessor.window:
            message = "A forecast's rows are not the input's. Join them on the series and the time."
            raise refusal("keep", message)
        keep = [options.keep] if isinstance(options.keep, str) else options.keep or ()
        return replace(predictor, extras=extras, keep=[*map(str, keep)])

    def threshold(self, options: Options) -> float | None:
        """A threshold that is given beside costs is only priced by them."""
        if not (costs := options.costs):
            return options.threshold
        if len(self._head.labels) != 2:
            raise refusal("cost", "Only a model of two classes has such costs. Leave it out.")
        if options.threshold is not None:
            return options.threshold
        (guides := self._stored("cost")).require_validation("cost")
        if len({*guides.arrays["truth"].tolist()} & {0, 1}) < 2:
            message = "The validation rows lack one class. Train with a larger `split.validation`."
            raise refusal("cost", message)
        return costs.cheapest(guides.arrays["truth"], guides.arrays["given"])

    def remarks(self, options: Options) -> list[str]:
        """What a person needs to read the answers."""
        remarks, head = [], self._head
        if options.cost is not None and options.threshold is None:
            remarks.append(
                f'On the validation rows, it costs least to predict "{head.labels[1]}" from a '
                f"probability of {self.threshold(options):g} up."
            )
        if options.explain is not None:
            if len(head.labels) == 2 or len(head.predicted_columns) == 1:
                average = number(self._reasons.average[-1])
                subject = f"how far {head.predicted_columns[-1]} is from its average ({average})"
            else:
                subject = "the likeliest's probability" if head.IS_DISCRETE else "the prediction"
                subject = f"how far {subject} is from its average"
            remarks.append(f"The effects of all columns add up to {subject}.")
        return remarks

    @cached_property
    def _reasons(self) -> Reasons:
        plain, guides = self._plain, self._stored("explain")
        if "columns" not in guides.arrays:
            message = (
                "Only table columns can be reasons, and forecasts, images and sequences have none."
            )
            raise refusal("explain", f"{message} Leave it out.")
        names, parameters = [*plain.preprocessor.shapes], self._run.record.parameters
        return Reasons(self._head, guides, names, plain.predict_encoded, parameters)

    def _stored(self, option: str) -> Guides:
        self._guides = self._guides or Guides.stored(self._run, option)
        return self._guides
