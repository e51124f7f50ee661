import os

import pytest

from halfpint.utils.files import atomic_folder, atomic_write, remove_partial_files, write_bytes


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "file").write_text("old")

    def fail_midway():
        with atomic_write(tmp_path / "file") as stream:
            stream.write(b"new")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_midway()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_writing_to_a_pipe_or_through_a_link_replaces_neither(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    (tmp_path / "link").symlink_to("file")
    for name in ("pipe", "link"):
        write_bytes(tmp_path / name, b"new")
    assert os.read(reader, 9) == (tmp_path / "file").read_bytes() == b"new"
    os.close(reader)


def test_the_clean_up_spares_the_files_and_folders_that_are_being_written(tmp_path):
    (tmp_path / ".killed.1.partial").touch()
    (tmp_path / ".killed-folder.1.partial").mkdir()
    with atomic_write(tmp_path / "a") as stream, atomic_folder(tmp_path / "b") as folder:
        stream.write(b"a")
        (folder / "c").touch()
        remove_partial_files(tmp_path)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "b", "c"]
