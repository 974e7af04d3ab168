"""A network that a function of the user's own builds. It trains as a list of layers does."""

from nnrun.config.schema import Config
from nnrun.data.examples import Dataset
from nnrun.engine.jobs import PythonDesign, Sketch, Traits
from nnrun.heads.base import Output
from nnrun.models.base import Blueprint, Needs
from nnrun.models.stack import Stack
from nnrun.preprocess.prepared import Prepared
from nnrun.runs.decisions import Decisions


class Python(Stack):
    def suits(self, config: Config, dataset: Dataset, needs: Needs) -> bool:
        return bool(config.model and config.model.python)

    def output(self, config: Config, traits: Traits) -> Output:
        return Output(config.place("model.python"), traits.activation, traits.units, traits.bounds)

    def sketch(self, prepared: Prepared) -> Sketch:
        return self._sketch_of(_design(prepared), prepared, has_code=True, is_ending_known=False)

    def blueprint(self, config: Config, prepared: Prepared, earlier: Decisions) -> Blueprint:
        return Blueprint(_design(prepared))


def _design(prepared: Prepared) -> PythonDesign:
    model = prepared.config.model
    assert model and model.python
    units = prepared.preprocessor.head.output_layer["units"]
    return PythonDesign(model.python, model.arguments or {}, units)
