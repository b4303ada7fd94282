from tests.fakes import ROOT, python


def test_each_subtask_is_done_once(tmp_path):
    run = python(ROOT / "examples" / "shared_task.py", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert "Subtasks, 6 of 6 complete:" in run.stdout
    assert [run.stdout.count(f"chapter {n}: done by") for n in range(1, 7)] == [1] * 6
