"""The config's JSON Schema, for completion and checking in editors."""

from typing import Any

from nnrun.config.keras_specs import OWN_METRICS, catalogue
from nnrun.config.schema import Config
from nnrun.config.sweep import Sweep

Schema = dict[str, Any]


class ConfigFile(Config):
    """An experiment. Only `dataset` is required."""

    extends: str | None = None
    """A config to start from, relative to this one. Mappings are merged, and lists replaced."""
    sweep: Sweep | None = None
    """What `nnrun sweep` varies. Other commands leave it aside."""


def _keras_object(kind: str) -> Schema:
    """Known names are offered, but others pass: nnrun also takes `adam` for `Adam`."""
    names = [*catalogue()[kind], *catalogue()["aliases"][kind]]
    names += OWN_METRICS if kind == "metric" else []
    name = {"type": "string", "examples": names}
    beside = ["type", "inputs"] if kind == "layer" else ["type"]
    arguments = [
        {
            "if": {"properties": {"type": {"const": known}}},
            "then": {"propertyNames": {"enum": [*beside, *signature["arguments"]]}},
        }
        for known, signature in catalogue()[kind].items()
    ]
    mapping = {"type": "object", "properties": {"type": name}, "allOf": arguments}
    return {"anyOf": [name, mapping | {"required": ["type"]}]}


def config_schema() -> Schema:
    schema = ConfigFile.model_json_schema()
    sections = schema["$defs"]
    for section in [schema, *sections.values()]:
        section.pop("required", None)  # `extends` may supply any key
        for setting in section.get("properties", {}).values():
            setting.pop("title", None)
    dataset = schema["properties"]["dataset"]
    schema["properties"]["dataset"] = {"anyOf": dataset["oneOf"]}

    def either(section: str, setting: str, *forms: Schema) -> None:
        described = sections[section]["properties"][setting]
        sections[section]["properties"][setting] = {
            "description": described["description"],
            "anyOf": [*forms, {"type": "null"}],
        }

    def kind(name: str) -> Schema:
        sections[name] = _keras_object(name)
        return {"$ref": f"#/$defs/{name}"}

    def many(item: Schema) -> tuple[Schema, Schema]:
        return item, {"type": "array", "items": item}

    either("Model", "layers", many(kind("layer"))[1])
    either("Fit", "optimizer", kind("optimizer"))
    either("Fit", "learning_rate", {"type": "number"}, kind("schedule"))
    either("Fit", "loss", kind("loss"))
    either("Fit", "metrics", *many(kind("metric")))
    either("Fit", "callbacks", *many(kind("callback")))
    for setting in ("target", "features", "ignore", "id", "names", "missing"):
        either("Table", setting, *many({"type": ["string", "number", "boolean"]}))
    for setting in ("time", "series", "known"):
        either("Forecast", setting, *many({"type": ["string", "number"]}))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
