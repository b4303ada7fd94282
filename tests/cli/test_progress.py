"""What a long command says of its progress."""

from types import SimpleNamespace

from corecall.cli import progress


def test_the_time_left_follows_the_pace_of_the_present_stage(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: seconds)
    monkeypatch.setattr(progress, "time", clock)
    meter = progress.ProgressBar()
    for moment in [(0, "read", 0), (10, "read", 50), (20, "embed", 40), (80, "embed", 50)]:
        seconds, stage, done = moment
        meter.show(stage, done, 100)
    assert capsys.readouterr().err.splitlines() == [
        "Read: 0%",
        "Read: 50%, about 10 s left",
        "Embed: 40%",
        "Embed: 50%, about 5 min left",
    ]
