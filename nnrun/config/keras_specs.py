"""Checks Keras names and arguments against a catalogue, without importing Keras.

The catalogue is also the allow-list that keeps a config from running code unasked. `make generated`
rewrites it from the installed Keras.
"""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from nnrun.config.code import REFERENCE, CodeFiles
from nnrun.config.draft import Origins
from nnrun.config.yaml_text import Key, typed
from nnrun.errors import InputError, Problems, suggest

CATALOGUE_FILE = Path(__file__).with_name("keras_catalogue.json")

# Scored by nnrun itself, so that the history and the final scores agree.
OWN_METRICS = (
    *("accuracy", "f1", "auc", "log_loss", "mse", "rmse", "mae", "r2", "mase", "rmsle"),
    *("micro_f1", "macro_f1", "exact_match", "label_loss"),
)
_METRIC_ALIASES = {"acc": "accuracy", "f1score": "f1", "r2score": "r2"}
_EXAMPLES = {
    "layer": "{type: Dense, units: 10}",
    "optimizer": "adam or {type: SGD, momentum: 0.9}",
    "schedule": "0.001 or {type: CosineDecay, initial_learning_rate: 0.01}",
    "loss": "mse or {type: Huber, delta: 2}",
    "metric": "accuracy or {type: Precision}",
    "callback": "{type: EarlyStopping, patience: 10}",
    "initializer": "he_normal or {type: RandomNormal, stddev: 0.1}",
    "regularizer": "l2 or {type: L2, l2: 0.001}",
    "constraint": "non_neg or {type: MaxNorm, max_value: 3}",
}
_TEXT_ARGUMENTS = ("name", "equation", "bias_axes", "monitor", "log_dir")


@cache
def catalogue() -> dict[str, Any]:
    return json.loads(CATALOGUE_FILE.read_text(encoding="utf-8"))


def nested_kind(argument: str) -> str | None:
    """The kind of Keras object that an argument holds, if it holds one."""
    if argument in ("layer", "layers", "backward_layer", "cell", "cells"):
        return "layer"
    suffix = argument.rpartition("_")[2]
    return suffix if suffix in ("initializer", "regularizer", "constraint") else None


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


@cache
def _spellings(kind: str) -> dict[str, str]:
    names = {_folded(name): name for name in catalogue()[kind]}
    return names | {_folded(alias): name for alias, name in catalogue()["aliases"][kind].items()}


@dataclass
class SpecChecker:
    """Rewrites the Keras parts of a config as `{type: ClassName, ...}` with typed arguments."""

    origins: Origins
    code: CodeFiles
    problems: Problems = field(default_factory=Problems)
    bad_keys: list[Key] = field(default_factory=list)

    def check_config(self, data: dict[str, Any]) -> None:
        model, fit = data.get("model"), data.get("fit")
        if isinstance(model, dict) and isinstance(model.get("layers"), list):
            model["layers"] = [
                self._layer(layer, ("model", "layers", index))
                for index, layer in enumerate(model["layers"])
            ]
        if isinstance(model, dict) and isinstance(model.get("python"), str):
            model["python"] = self._own(model["python"], ("model", "python"))
            if isinstance(model.get("arguments"), dict):
                model["arguments"] = self._plain(model["arguments"], ("model", "arguments"))
        if not isinstance(fit, dict):
            return
        for name in ("optimizer", "loss"):
            if fit.get(name) is not None:
                fit[name] = self._spec(name, fit[name], ("fit", name))
        for name in ("metrics", "callbacks"):
            if fit.get(name) is not None:
                items = fit[name] if isinstance(fit[name], list) else [fit[name]]
                fit[name] = self._specs(name.removesuffix("s"), items, ("fit", name))
        if "learning_rate" in (fit.get("optimizer") or {}):
            if fit.get("learning_rate") is not None:
                self._refuse(("fit", "learning_rate"), "`fit.optimizer` sets it too. Keep one.")
            fit["learning_rate"] = fit["optimizer"].pop("learning_rate")
        if isinstance(rate := fit.get("learning_rate"), dict):
            fit["learning_rate"] = self._spec("schedule", rate, ("fit", "learning_rate"))

    def _refuse(self, key: Key, message: str) -> None:
        self.problems.add(self.origins.place(key), message)
        self.bad_keys.append(key)

    def _layer(self, value: Any, key: Key) -> dict[str, Any]:
        inputs = value.pop("inputs", None) if isinstance(value, dict) else None
        spec, names = (
            self._spec("layer", value, key),
            [inputs] if isinstance(inputs, str) else inputs,
        )
        if not isinstance(spec.get("name", ""), str | None):
            self._refuse((*key, "name"), "Give a word, such as `trunk`.")
        if inputs is None:
            return spec
        if not (names and isinstance(names, list) and all(isinstance(n, str) for n in names)):
            self._refuse((*key, "inputs"), "Give names of layers or inputs, like [trunk, branch].")
        return spec | {"inputs": names}

    def _own(self, reference: str, key: Key) -> str:
        try:
            return self.code.add(reference, self.origins.of(key).folder, self.origins.place(key))
        except InputError as error:
            if error.problems[0].message not in [each.message for each in self.problems]:
                self.problems.extend(error.problems)
            self.bad_keys.append(key)
            return reference

    def _plain(self, value: Any, key: Key) -> Any:
        """The arguments of the user's own code, of which nothing is known."""
        value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers
        if isinstance(value, dict):
            return {name: self._plain(item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(item, (*key, index)) for index, item in enumerate(value)]
        if not isinstance(value, str | int | float | None):
            self._refuse(key, "Give a plain value, a list or a mapping here.")
        return value if key[-1] == "name" else typed(value)

    def _specs(self, kind: str, values: list[Any], key: Key) -> list[dict[str, Any]]:
        return [self._spec(kind, value, (*key, index)) for index, value in enumerate(values)]

    def _spec(self, kind: str, value: Any, key: Key) -> dict[str, Any]:
        given = {"type": value} if isinstance(value, str) else value
        if not isinstance(given, dict) or not isinstance(given.get("type"), str):
            self._refuse(key, f"Name the {kind} with `type`, like {_EXAMPLES[kind]}.")
            return {}
        written = given["type"]
        arguments = {name: item for name, item in given.items() if name != "type"}
        if REFERENCE.fullmatch(written) or written.endswith(".py"):
            if kind not in ("layer", "loss", "metric"):
                self._refuse(key, "Your own code can be a layer, a loss, a metric or a network.")
                return {}
            return {"type": self._own(written, (*key, "type"))} | self._plain(arguments, key)
        own = OWN_METRICS if kind == "metric" else ()
        own_spellings = {_folded(name): name for name in own} | (_METRIC_ALIASES if own else {})
        if not arguments and _folded(written) in own_spellings:
            return {"type": own_spellings[_folded(written)]}
        if (name := _spellings(kind).get(_folded(written))) is None:
            reason = catalogue()["refused"].get(written)
            nearest = suggest(written, [*catalogue()[kind], *catalogue()["aliases"][kind], *own])
            self._refuse(key, reason or f'There is no {kind} "{written}". {nearest}')
            return {}
        signature = catalogue()[kind][name]
        spec: dict[str, Any] = {"type": name}
        for argument, item in arguments.items():
            if argument in signature["arguments"]:
                spec[argument] = self._argument(argument, item, (*key, argument))
            elif argument in ("input_shape", "input_dim", "batch_input_shape"):
                self._refuse((*key, argument), "The input shape comes from the data. Remove it.")
            else:
                nearest = suggest(argument, signature["arguments"])
                self._refuse((*key, argument), f'{name} has no argument "{argument}". {nearest}')
        absent = [argument for argument in signature["required"] if argument not in arguments]
        if absent and len(spec) > len(arguments):  # a misspelling has been named already
            self._refuse(key, f"{name} needs {' and '.join(f'`{a}`' for a in absent)}. Add it.")
        return spec

    def _argument(self, name: str, value: Any, key: Key) -> Any:
        value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers
        if value is None or (name in _TEXT_ARGUMENTS and isinstance(value, str)):
            return value
        if kind := nested_kind(name):
            many = isinstance(value, list)
            return self._specs(kind, value, key) if many else self._spec(kind, value, key)
        if isinstance(value, list | tuple):
            return [self._argument("", item, (*key, index)) for index, item in enumerate(value)]
        if not isinstance(value, str | int | float):
            self._refuse(key, "Give a plain value or a list here.")
        elif name == "vocabulary":
            self._refuse(key, "Write the vocabulary as a list. A model may not read files.")
        elif name.endswith("activation") and value not in catalogue()["activation"]:
            nearest = suggest(str(value), catalogue()["activation"])
            self._refuse(key, f'There is no activation "{value}". {nearest}')
        elif name in catalogue()["switches"] and not isinstance(typed(value), bool | int):
            # Any text is true to Python, so `use_bias: no` must not reach Keras as it is.
            words = {"yes": True, "on": True, "no": False, "off": False}
            if str(value).lower() not in words:
                self._refuse(key, f'Give true or false, not "{value}".')
            return words.get(str(value).lower())
        return typed(value)
