"""The user's own list of layers, which may branch and join."""

from collections.abc import Iterator
from typing import Any

from nnrun.config.code import is_own
from nnrun.config.graph import input_problems
from nnrun.config.keras_specs import catalogue, nested_kind
from nnrun.config.schema import Config, KerasSpec
from nnrun.config.yaml_text import dotted
from nnrun.data.examples import Dataset
from nnrun.engine.jobs import TAKE_RAW_VALUES, Design, Sketch, StackDesign, Traits
from nnrun.errors import Problems, refusal
from nnrun.heads.base import Output
from nnrun.models.base import Blueprint, Model, Needs
from nnrun.preprocess.prepared import Prepared
from nnrun.runs.decisions import Decisions


class Stack(Model):
    def suits(self, config: Config, dataset: Dataset, needs: Needs) -> bool:
        return bool(config.layers)

    def output(self, config: Config, traits: Traits) -> Output:
        """The engine checks the real shape. `units` is for telling one sigmoid from two softmax."""
        layers = config.layers
        place = config.place(f"model.layers.{len(layers) - 1}")
        if _says_its_ending(layers):
            return Output(place, layers[-1].get("activation") or "linear", layers[-1]["units"])
        return Output(place, traits.activation, traits.units, traits.bounds)

    def sketch(self, prepared: Prepared) -> Sketch | None:
        config, encoders = prepared.config, prepared.preprocessor.encoders
        if not (layers := config.layers):
            return None
        problems = Problems()
        for key, message in input_problems(layers, prepared.preprocessor.shapes):
            problems.add(config.place(dotted(key)), message)
        problems.raise_any()
        kinds = {spec["type"] for spec in _with_nested(layers)}
        readers = {*TAKE_RAW_VALUES}
        if not all(encoder.rescaling for encoder in encoders):  # pixels are scaled alike already
            readers |= {*catalogue()["families"]["image"]}
        has_code, is_ending_known = any(map(is_own, kinds)), _says_its_ending(layers)
        if is_ending_known and not has_code and not kinds & readers:
            return None
        return self._sketch_of(StackDesign(layers), prepared, has_code, is_ending_known)

    def _sketch_of(
        self, design: Design, prepared: Prepared, has_code: bool, is_ending_known: bool
    ) -> Sketch:
        config = prepared.config
        batch = config.fit.batch_size or self.defaults(prepared)["batch_size"]
        return Sketch(
            design,
            prepared.preprocessor.shapes,
            config.code if has_code else {},
            is_ending_known,
            min(batch, prepared.parts["train"].inputs.rows),
            config.fit.threads,
        )

    def defaults(self, prepared: Prepared) -> dict[str, Any]:
        return {
            "optimizer": {"type": "Adam"},
            "learning_rate": 0.001,
            "epochs": 200,
            "batch_size": 32,
            "callbacks": [{"type": "EarlyStopping", "patience": 10}],
        }

    def blueprint(self, config: Config, prepared: Prepared, earlier: Decisions) -> Blueprint:
        # Not refused with the config, since a run of format 1 may have it.
        for index, layer in enumerate([] if earlier.data else config.layers):
            if any(spec["type"] == "Mosaic" for spec in _with_nested([layer])):
                raise refusal(
                    config.place(f"model.layers.{index}"), catalogue()["refused"]["MixUp"]
                )
        return Blueprint(StackDesign(config.layers))


def _says_its_ending(layers: list[KerasSpec]) -> bool:
    """Any other ending is measured by the engine."""
    return bool(layers) and layers[-1]["type"] == "Dense"


def _with_nested(layers: list[KerasSpec]) -> Iterator[KerasSpec]:
    for layer in layers:
        yield layer
        for name, value in layer.items():
            if value and nested_kind(name) == "layer" and not is_own(layer["type"]):
                yield from _with_nested(value if isinstance(value, list) else [value])
