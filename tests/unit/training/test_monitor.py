import re

from halfpint.training import monitor
from halfpint.training.step import StepResult
from halfpint.utils.progress import Progress


def test_the_progress_file_is_written_every_second_and_the_log_every_15(
    tmp_path, monkeypatch, capsys
):
    checkpoint, update, written = tmp_path / "model.ckpt", 0, set()
    monkeypatch.setattr(monitor, "monotonic", lambda: update / 4)  # Four updates a second.
    reporter = monitor.Monitor(checkpoint, done=0, total=70)
    for update in range(1, 71):
        reporter.on_update(update, StepResult(loss=1.0, tokens=10, gradient_norm=1.0), 0.001)
        written.add(Progress.read(checkpoint).done)
    reporter.close()
    assert written == {*range(1, 70, 4), 70}
    assert re.findall(r"update (\d+)/70", capsys.readouterr().err) == ["1", "61", "70"]
