from pathlib import Path

import pytest

from stereo_proposals_ros.cli.main import build_parser
from stereo_proposals_ros.cli.parameter_files import read_params
from stereo_proposals_ros.parameters.node import NodeParams
from stereo_proposals_ros.parameters.stream import StreamParams

DEFAULT_CONFIG_PATH = Path(__file__).parents[2] / 'config/default.yaml'
ENTRIES = '{max_proposals: 7, min_score: 1e-1, rectify: True, marker_frame: 010}'
SECTION = f'{{ros__parameters: {ENTRIES}}}'
EXPECTED_PARAMS = StreamParams(max_proposals=7, min_score=0.1, rectify=True, marker_frame='010')


def parse_params(directory, file_text, *flags, params_class=StreamParams):
    """Return the parameters for `flags` followed by a --params-file that contains `file_text`."""
    path = directory / 'params.yaml'
    path.write_text(file_text)
    args = build_parser().parse_args(['pair', 'left', 'right', *flags, '--params-file', str(path)])
    return read_params(args, params_class)


@pytest.mark.parametrize(
    'file_text',
    [
        ENTRIES,
        f'\ufeff---\r\n/**:\r\n  ros__parameters: {ENTRIES}\r\n',
        f'robot: {{stereo_proposals: {SECTION}}}',
        f'/front_proposals: {SECTION}\ncamera: {{ros__parameters: {{fps: 5}}}}',
        f'stereo_proposals: {SECTION}\nother: {{ros__parameters: {{threads: 5}}}}',
        f'stereo_proposals: {SECTION}\n/**: {{ros__parameters: {{rectify: no}}}}',
        ENTRIES.replace('{', '{use_sim_time: true, qos_overrides: {a: {b: c}}, enabled: true, '),
    ],
)
def test_supported_file_layouts_produce_same_params(tmp_path, file_text):
    assert parse_params(tmp_path, file_text) == EXPECTED_PARAMS


def test_flags_override_files_and_are_converted_to_declared_type(tmp_path):
    flags = ['-p', 'max_proposals:=9', '-p', 'max_range:=5', '-p', "marker_frame:=''"]
    params = parse_params(tmp_path, ENTRIES, *flags)
    assert (params.max_proposals, params.max_range, params.marker_frame) == (9, 5.0, '')
    assert isinstance(params.max_range, float)


def test_unknown_name_in_wildcard_section_causes_only_warning(tmp_path, capsys):
    assert parse_params(tmp_path, '/**: {ros__parameters: {max_proposal: 7}}') == StreamParams()
    assert 'did you mean max_proposals?' in capsys.readouterr().err


@pytest.mark.parametrize(
    'assignment, expected_error',
    [
        ('max_proposals=5', 'expects NAME:=VALUE'),
        ('max_proposal:=5', 'did you mean max_proposals'),
        ('max_proposals:=5.5', "max_proposals must be .*, not '5.5'"),
        ('min_score:=nan', 'must be between'),
        ('rectify:=2', 'must be true or false'),
        ('enabled:=false', 'does not apply to this command'),
    ],
)
def test_invalid_flag_is_rejected(tmp_path, assignment, expected_error):
    with pytest.raises(ValueError, match=expected_error):
        parse_params(tmp_path, ENTRIES, '-p', assignment)


@pytest.mark.parametrize(
    'file_text, expected_error',
    [
        ('min_score: 0,5', "params.yaml: min_score must be a number, not '0,5'"),
        ('min_score: [1]', 'must be a number'),
        ('threads: 1\nthreads: 2', 'line 2 is not valid YAML: duplicate key threads'),
        ('a:\n\tb: 1', 'line 2 is not valid YAML'),
        ('# only a comment', 'must contain name: value entries'),
        ('threads=1', 'must contain name: value entries'),
        ('stereo_proposals: {threads: 1}', 'ros__parameters'),
        ('stereo_proposals: {ros_parameters: {threads: 1}}', 'ros__parameters'),
        ('node:\n  ros__parameters:\n  threads: 1', 'indent each'),
        ('/**: {ros__parameters: {}}\nthreads: 1', 'indent threads'),
        ('node: {ros__parameters: {thread: 1}}', 'did you mean threads'),
        ('a: {ros__parameters: {threads: 1}}\nb: {ros__parameters: {threads: 2}}', 'for /a, /b'),
    ],
)
def test_invalid_file_is_rejected(tmp_path, file_text, expected_error):
    with pytest.raises(ValueError, match=expected_error):
        parse_params(tmp_path, file_text)


def test_default_config_produces_default_params_without_warnings(tmp_path, capsys):
    params = parse_params(tmp_path, DEFAULT_CONFIG_PATH.read_text(), params_class=NodeParams)
    assert params == NodeParams()
    assert capsys.readouterr().err == ''
