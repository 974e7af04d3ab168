"""What `make generated` writes must be current, and the schema must fit the shipped configs."""

import json
import runpy
from pathlib import Path

import jsonschema
import keras
import pytest
import yaml

from nnrun.config.draft import read_draft
from nnrun.config.keras_specs import catalogue
from nnrun.config.loading import validate
from nnrun.engine.catalogue import MODULES, build_catalogue

ROOT = Path(__file__).parents[2]


def test_the_generated_pages_are_current():
    for path, content in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == content, f"{path.name}: run `make generated`"


def test_the_catalogue_fits_the_installed_keras():
    installed = build_catalogue()
    for kind in MODULES:
        for name, signature in catalogue()[kind].items():
            assert set(signature["arguments"]) <= set(installed[kind][name]["arguments"])
    if catalogue()["keras"] == keras.__version__:
        assert catalogue() == installed, "run `make generated`"


def test_the_editor_schema_takes_the_shipped_configs_and_no_typo(configs):
    schema = json.loads((ROOT / "docs" / "config.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for path in configs.glob("*.yaml"):
        validate(read_draft(path))
        validator.validate(yaml.safe_load(path.read_text()))
    for typo in ({"fit": {"epohcs": 1}}, {"model": {"layers": [{"type": "Dense", "unitz": 1}]}}):
        with pytest.raises(jsonschema.ValidationError):
            validator.validate(typo)
