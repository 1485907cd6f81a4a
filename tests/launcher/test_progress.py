from types import SimpleNamespace

from pyrfn.launcher import progress

HEADER = f"# train {'x' * 5000}\n# Started at noon\n#\n"
EPOCH = "{}/seed0: epoch {}/9: loss 1.2500, rate 0.05, compute 3.0 s, data wait 0.1 s, 2 min left\n"


def test_each_running_job_is_shown_when_it_has_something_new(tmp_path, monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(progress, "time", clock)
    shown, logs = progress.Progress(4), [tmp_path / name for name in "abc"]

    def at(seconds, running=logs):
        clock.monotonic = lambda: seconds
        shown.show(3, running)
        return capsys.readouterr().err.splitlines()

    for log in logs:
        log.write_text(HEADER)
    assert at(20) == []
    for log in logs:
        log.write_text(HEADER + EPOCH.format(log.name, 1) + EPOCH.format(log.name, 2))
    assert at(21) == []
    assert at(40) == [
        f"{name}/seed0: epoch 2/9: loss 1.2500, 2 min left (1 of 4 jobs done)" for name in "abc"
    ]
    logs[1].write_text(EPOCH.format("b", 3))
    assert [line[:18] for line in at(60)] == ["b/seed0: epoch 3/9"]
    assert at(80, []) == ["waiting in the queue (1 of 4 jobs done)"]
    assert at(100, []) == []
