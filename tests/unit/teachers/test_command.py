"""Test a program as a teacher."""

import psutil
import pytest

from halfpint import HalfpintError
from halfpint.config.teachers import CommandTeacher
from halfpint.teachers.command import Program
from programs import python_command
from project import wait_until


def program(run, **keys):
    return Program(CommandTeacher(kind="command", run=run, **keys), "teacher")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("sys.exit(3)", ["status 3"]),
        ("print('one')", ["given 2 lines, and wrote 1"]),
        ("print('loading', 'one', 'two', sep='\\n')", ["given 2 lines, and wrote 3"]),
        ("while True: print('y')", ["was stopped after writing"]),
        ("pass", ["wrote 0"]),
        ("sys.stdout.buffer.write(b'T\\xfcr\\nzwei\\n')", ["not UTF-8"]),
    ],
)
def test_a_failing_program_is_an_error_that_shows_its_stderr(code, words):
    with pytest.raises(HalfpintError) as error:
        program(python_command(f"print('no' + ' licence', file=sys.stderr)\n{code}")).n_best(
            ["a", "b"], 1
        )
    for word in ["teacher.run", "\n  no licence", *words]:
        assert word in str(error.value)


def test_a_programs_output_as_windows_writes_it_is_the_same_and_blanks_stay_aligned():
    output = "\ufeffTu\u0308r\teins\r\nzwei\u2028drei\rvier".encode()
    teacher = program(python_command(f"sys.stdout.buffer.write({output})"))
    assert teacher.n_best(["a", "", "b"], 1) == [["Tür eins"], [""], ["zwei drei vier"]]


def test_a_program_that_answers_as_it_reads_cannot_deadlock_and_text_stays_text(tmp_path):
    lines = [f"$(touch {tmp_path}/pwned) {n} " + "long " * 20 + "line" for n in range(5_000)]
    assert program("cat").n_best(lines, 1) == [[line] for line in lines]
    assert not (tmp_path / "pwned").exists()


def test_a_program_that_waits_has_its_prompt_logged_and_is_stopped_with_its_children(
    tmp_path, capsys
):
    run = f"printf 'Please log in: ' >&2; sleep 600 & echo $! > {tmp_path}/pid; wait"
    with pytest.raises(HalfpintError, match=r"wrote nothing for 1 seconds.*teacher\.timeout"):
        program(run, timeout=1).n_best(["a"], 1)
    assert "stderr: Please log in" in capsys.readouterr().err
    pid = int((tmp_path / "pid").read_text())
    wait_until(lambda: not is_running(pid), seconds=30)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
