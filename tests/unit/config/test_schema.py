import json

import jsonschema
import pytest

from halfpint.config.loading import load_config, read_yaml
from halfpint.config.schema import Config
from halfpint.config.training import Model
from helpers import ROOT

SCHEMA = json.loads((ROOT / "config/schema.json").read_text())


def test_the_published_schema_is_valid_and_up_to_date():
    assert Config.model_json_schema() == SCHEMA, "run `make schema`"
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.name
)
def test_shipped_configs_load_and_match_the_published_schema(path):
    assert load_config([path]).languages.source == "en"
    jsonschema.Draft202012Validator(SCHEMA).validate(read_yaml(path))


@pytest.mark.parametrize(
    ("preset", "pieces", "parameters"), [("micro", 4000, 1_342_240), ("tiny", 8000, 10_739_008)]
)
def test_presets_have_the_expected_parameter_counts(preset, pieces, parameters):
    assert Model(preset=preset).architecture(pieces, "micro").parameters == parameters
