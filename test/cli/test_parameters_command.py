from pathlib import Path

from stereo_proposals_ros.parameters.node import NodeParams

REFERENCE_PATH = Path(__file__).parents[2] / 'docs/parameters.md'


def test_output_has_row_for_every_parameter(run_cli):
    reference = run_cli('parameters').stdout
    for spec in NodeParams.get_specs():
        assert f'| `{spec.name}` |' in reference


def test_documentation_page_matches_output(run_cli):
    assert REFERENCE_PATH.read_text() == run_cli('parameters').stdout, (
        'run: scripts/env stereo-proposals parameters > docs/parameters.md'
    )
