import os
import resource
import subprocess
import sys

import pytest

from manydoor.toolkit import replace_file

WRITE = "import sys, manydoor.toolkit; manydoor.toolkit.replace_file(sys.argv[1], b'x' * int(sys.argv[2]))"
needs_permissions = pytest.mark.skipif(os.getuid() == 0, reason="Root may write anywhere.")


def write_in_a_process(path, size, **options):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    command = [sys.executable, "-Bc", WRITE, str(path), str(size)]
    return subprocess.run(command, preexec_fn=limit_file_size, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize("folder_mode", [0o700, 0o500])
def test_a_failed_write_leaves_the_old_file(tmp_path, folder_mode):
    file = tmp_path / "out.txt"
    file.write_text("old")
    tmp_path.chmod(folder_mode)
    assert f"File too large: '{file}'" in write_in_a_process(file, 5000).stderr
    assert file.read_text() == "old"
    assert os.listdir(tmp_path) == ["out.txt"]
    assert write_in_a_process(file, 2).returncode == 0
    assert file.read_text() == "xx"
    tmp_path.chmod(0o700)


def test_a_failed_write_leaves_no_new_file(tmp_path):
    assert write_in_a_process(tmp_path / "out.txt", 5000).returncode == 1
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("mode", [0o600, 0o777])
def test_a_symlink_is_written_through_and_the_mode_is_kept(tmp_path, mode):
    file, link = tmp_path / "file", tmp_path / "link"
    link.symlink_to("file")
    replace_file(link, b"first")
    file.chmod(mode)
    replace_file(link, b"second")
    assert link.is_symlink()
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"second", mode)


def test_a_pipe_is_written_directly():
    assert write_in_a_process("/dev/stdout", 3, stdout=subprocess.PIPE).stdout == "xxx"


def test_stdout_that_leads_to_a_file_is_added_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier ")
    with log.open("a") as stream:
        write_in_a_process("/dev/stdout", 3, stdout=stream)
    assert log.read_text() == "earlier xxx"


@needs_permissions
def test_a_read_only_file_is_refused(tmp_path):
    file = tmp_path / "file"
    file.write_text("old")
    file.chmod(0o444)
    with pytest.raises(PermissionError):
        replace_file(file, b"new")
    assert file.read_text() == "old"
