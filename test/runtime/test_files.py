"""Validation and exclusive creation of output files."""

import os
from pathlib import Path

import pytest

from stereo_proposals_ros.runtime.files import create_file, validate_output_paths


def test_validation_accepts_new_paths_and_creates_nothing(tmp_path):
    validate_output_paths(tmp_path / 'a.json', None, tmp_path / 'new/directory/b.json', None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    'create_entry',
    [Path.touch, Path.mkdir, lambda path: path.symlink_to('missing')],
    ids=['file', 'directory', 'dangling symlink'],
)
def test_validation_rejects_an_existing_path(create_entry, tmp_path):
    create_entry(tmp_path / 'output')
    with pytest.raises(ValueError, match='output exists and is not overwritten'):
        validate_output_paths(tmp_path / 'other', tmp_path / 'output')


def test_validation_rejects_two_paths_to_the_same_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match='output is named for two outputs'):
        validate_output_paths(tmp_path / 'output', None, Path('output'))


def test_validation_rejects_a_path_below_a_regular_file(tmp_path):
    (tmp_path / 'notes.txt').touch()
    with pytest.raises(ValueError, match='notes.txt is not a writable directory'):
        validate_output_paths(tmp_path / 'notes.txt/new/output')


@pytest.mark.skipif(os.geteuid() == 0, reason='permissions do not apply to root')
def test_validation_rejects_a_read_only_directory(tmp_path):
    (tmp_path / 'read_only').mkdir(mode=0o555)
    with pytest.raises(ValueError, match='read_only is not a writable directory'):
        validate_output_paths(tmp_path / 'read_only/output')


@pytest.mark.parametrize('mode, content', [('x', 'Größe'), ('xb', 'Größe'.encode())])
def test_create_file_creates_parent_directories_and_never_overwrites(mode, content, tmp_path):
    path = tmp_path / 'new/directory/output'
    with create_file(path, mode) as file:
        file.write(content)
    with pytest.raises(FileExistsError):
        create_file(path, mode)
    assert path.read_text(encoding='utf-8') == 'Größe'
