"""Starting, sharing and ending a warm process."""

import os
import shutil
import signal
import string
from pathlib import Path

import pytest

from manydoor.hosting import WarmProcess
from manydoor_cli.warm.client import folder_of
from tests.waiting import ends, eventually


def test_up_status_and_down(make_shell):
    shell = make_shell()
    assert shell.result("desk_count") == 1
    assert not shell.status()["running"]
    pid = shell.status("up")["pid"]
    assert [shell.result("desk_count"), shell.status("up")["pid"], shell.result("desk_count")] == [1, pid, 2]
    (shell.project / "jammed").touch()
    done = shell.run("down")
    assert done.returncode != 0
    assert "Closing the state `tally` of plugin desk raised OSError" in done.stderr
    ends(pid)
    assert not shell.status()["running"]


def test_twenty_first_calls_at_once(shell):
    calls = [shell.begin("desk_count") for _ in range(20)]
    outputs = [call.communicate() for call in calls]
    assert [call.returncode for call in calls] == [0] * 20
    # On a crowded machine one call may take so long that others run cold, and say so.
    warm = sorted(int(out) for out, errors in outputs if "runs apart" not in errors)
    assert warm == list(range(1, len(warm) + 1)) != []


def test_a_long_call_does_not_hold_up_another(shell):
    with shell.begin("desk_wait") as long_call:
        eventually((shell.project / "waiting").exists)
        done = shell.call("desk_write", "--path", "go")
        assert long_call.communicate() == ("went\n", "")
    assert done.returncode == 0
    assert "busy with another command" in done.stderr


def test_a_function_that_ignores_ctrl_c_is_ended_as_in_a_cold_command(shell):
    shell.result("desk_count")
    with shell.begin("desk_block") as call:
        eventually((shell.project / "waiting").exists)
        call.send_signal(signal.SIGINT)
        assert "without its plugin state, since a call was cut short" in call.communicate()[1]
    assert call.returncode == 130
    assert shell.result("desk_count") == 1
    (shell.project / "go").touch()
    assert shell.result("desk_count") == 2
    assert not (shell.project / "ran on").exists()


def test_a_killed_process_and_its_stale_socket(make_shell):
    shell = make_shell()
    pid = shell.status("up")["pid"]
    with shell.begin("desk_block") as call:
        eventually(lambda: (shell.project / "waiting").exists() and (shell.project / "waiting").read_text())
        os.kill(pid, signal.SIGKILL)
        assert "may have run and was not repeated" in call.communicate()[1]
    assert (shell.project / "waiting").read_text() == "run\n"
    ends(pid)
    assert shell.result("desk_count") == 1
    assert shell.status("up")["pid"] == shell.result("desk_pid") != pid


@pytest.mark.slow
def test_it_ends_after_15_idle_minutes_and_the_next_command_is_told(make_shell):
    shell = make_shell()
    pid = shell.status("up")["pid"]
    shell.result("desk_count")
    folder = Path(folder_of(str(shell.project)))
    long_ago = folder.stat().st_mtime - 15 * 60

    def age():
        os.utime(folder, (long_ago, long_ago))
        return (shell.project / "closed").exists()

    eventually(age)
    ends(pid)
    assert "has ended, and its plugin state is gone" in shell.call("desk_count").stderr
    assert shell.call("desk_count").stderr == ""


@pytest.mark.slow
def test_it_needs_no_home_and_no_short_path_and_ends_with_its_project(make_shell):
    shell = make_shell()
    shell.project = shell.project.rename(shell.project.with_name("long" * 40))
    shell.env |= {"HOME": "/proc/nowhere", "XDG_CACHE_HOME": "/proc/nowhere"}
    pid = shell.status("up")["pid"]
    assert shell.result("desk_pid") == pid
    shutil.rmtree(shell.project)
    ends(pid)
    assert not Path(folder_of(str(shell.project))).exists()


def test_only_its_owner_can_reach_it(shell, tmp_path):
    folder = Path(folder_of(str(shell.project)))
    assert [each.stat().st_mode & 0o777 for each in (folder, folder.parent)] == [0o700, 0o700]
    open_to_all = tmp_path / "open"
    open_to_all.mkdir()
    open_to_all.chmod(0o777)
    with pytest.raises(PermissionError, match="only you"):
        WarmProcess(open_to_all / "project", "any").start(["true"])


def test_what_a_plugin_prints_between_commands_is_not_stored(shell):
    shell.result("desk_print_later", "--text", "swordfish")
    (shell.project / "go").touch()
    eventually((shell.project / "printed").exists)
    assert "swordfish" not in Path(folder_of(str(shell.project)), "commands.log").read_text()


def test_projects_whose_paths_differ_in_two_characters_have_their_own_folders():
    characters = string.ascii_letters + string.digits
    roots = [f"/srv/{first}-orders{last}" for first in characters for last in characters]
    assert len(set(map(folder_of, roots))) == len(roots)
