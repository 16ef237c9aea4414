"""config/default.yaml matches the parameter declarations."""

from pathlib import Path

import yaml

from stereo_proposals_ros.parameters.node import NodeParams

DEFAULT_CONFIG_PATH = Path(__file__).parents[2] / 'config/default.yaml'


def test_default_yaml_contains_every_parameter_with_its_default_and_type():
    values = yaml.safe_load(DEFAULT_CONFIG_PATH.read_text())['/**']['ros__parameters']
    actual = {name: (value, type(value)) for name, value in values.items()}
    expected = {spec.name: (spec.default, spec.value_type) for spec in NodeParams.get_specs()}
    assert actual == expected


def test_default_yaml_comments_match_the_parameter_descriptions():
    text = DEFAULT_CONFIG_PATH.read_text()
    unwrapped_text = ' '.join(line.strip().removeprefix('# ') for line in text.splitlines())
    for spec in NodeParams.get_specs():
        unit = f' Unit: {spec.unit}.' if spec.unit else ''
        assert f'{spec.description}{unit} {spec.name}:' in unwrapped_text
