import csv
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from streamdet.cli.main import main
from streamdet.ingest import native
from streamdet.simulation import Attack
from streamdet.times import MINUTE
from tests.support.detection import background


@pytest.fixture(scope="module")
def lines():
    simulation = background(55, [Attack("port_scan", 38 * MINUTE)])
    return [message for piece in simulation for batch in piece.batches for message in native.encode(batch)]


@pytest.fixture
def detect(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, **files):
        for name, lines in files.items():
            Path(name).write_bytes(b"\n".join(lines) + b"\n")
        assert main(["detect", *files, *arguments]) == status
        captured = capsys.readouterr()
        return [json.loads(line) for line in captured.out.splitlines()], captured.err

    return run


def scores(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_alerts_and_scores(detect, lines):
    alerts, notes = detect("--scores", "scores.csv", log=lines)
    assert (alerts[0]["kind"], alerts[0]["status"], alerts[-1]["status"], notes) == (
        "port_scan",
        "open",
        "resolved",
        "",
    )
    rows = {row["time"]: row for row in scores("scores.csv")}
    assert [row["score"] for row in rows.values()][:20] == [""] * 20
    assert float(rows[alerts[0]["started"]]["score"]) > float(rows[alerts[0]["started"]]["threshold"])
    assert sum(int(row["flows"]) for row in rows.values()) == len(lines)


def test_the_order_of_files_and_rows_changes_nothing(detect, lines):
    assert detect(b=lines[1::2][::-1], a=lines[::2]) == detect(log=lines)


def test_standard_input_gives_the_same(detect, lines):
    done = subprocess.run(
        [sys.executable, "-m", "streamdet", "detect", "-"], input=b"\n".join(lines), capture_output=True, check=True
    )
    assert [json.loads(line) for line in done.stdout.splitlines()] == detect(log=lines)[0]


def test_state_carries_models_open_slices_and_incidents_to_the_next_file(detect, lines):
    whole, _ = detect("--scores", "whole.csv", log=lines)
    middle = len(lines) * 3 // 4
    first, _ = detect("--state", "state", first=lines[:middle])
    second, _ = detect("--state", "state", "--scores", "second.csv", second=lines[middle:])
    assert first[0] == whole[0]
    assert second[-1] == whole[-1]
    assert scores("second.csv") == scores("whole.csv")[-len(scores("second.csv")) :]


def test_short_files_one_after_another_teach_what_one_long_file_does(detect, lines):
    detect("--scores", "whole.csv", log=lines)
    for part in np.array_split(np.array(lines, object), 40):
        detect("--state", "state", "--scores", "part.csv", part=part)
    assert len(scores("part.csv")) <= 6
    assert scores("part.csv") == scores("whole.csv")[-len(scores("part.csv")) :]


@pytest.mark.parametrize(
    ("first", "again"), [(slice(None),) * 2, (slice(20_000), slice(None)), (slice(-200, None),) * 2]
)
def test_input_that_is_given_again_is_not_counted_twice(detect, lines, first, again):
    detect("--scores", "whole.csv", log=lines[again])
    detect("--state", "state", log=lines[first])
    detect("--state", "state", "--scores", "again.csv", log=lines[again])
    assert scores("again.csv") == scores("whole.csv")[-len(scores("again.csv")) :]


def test_ctrl_c_ends_a_live_pipe_and_still_writes_the_state_and_report(lines, tmp_path):
    command = [sys.executable, "-m", "streamdet", "detect", "-", "--state", "state", "--report", "report.html"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdin.write(b"\n".join(lines) + b"\n")
        process.stdin.flush()
        assert b"port_scan" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.stdout.read()
        assert process.wait(60) == 0
    assert (tmp_path / "state").read_bytes().startswith(b"streamdet")
    assert "port_scan" in (tmp_path / "report.html").read_text()


def test_damaged_state_is_never_overwritten(detect, lines):
    Path("state").write_bytes(b"streamdet\0\1 but not what follows")
    _, notes = detect("--state", "state", status=1, log=lines[:100])
    assert "damaged" in notes
    assert Path("state").read_bytes() == b"streamdet\0\1 but not what follows"


def test_too_little_input_is_not_passed_off_as_all_clear(detect, lines):
    assert "nothing was scored" in detect(log=lines[:500])[1]


def test_an_output_never_replaces_an_input(detect, lines):
    _, notes = detect("--scores", "log", status=1, log=lines[:10])
    assert "also an input" in notes
    assert Path("log").read_bytes().splitlines() == lines[:10]


@pytest.mark.parametrize("content", [None, [b""], [b"Dear diary"]])
def test_a_missing_empty_or_unrecognised_file_gets_one_line(detect, content):
    alerts, notes = detect("log", status=1) if content is None else detect(status=1, log=content)
    assert alerts == []
    assert notes.startswith("streamdet: log")
    assert notes.count("\n") == 1


def test_a_state_of_format_1_gives_its_scores_and_resolves_its_incident(detect):
    """The state was saved during a simulated scan. Never write it again: it stands for the states that users have."""
    fixture = Path(__file__).parents[1] / "fixtures/format-1"
    alerts, notes = detect(str(fixture / "input"), "--state", shutil.copy(fixture / "state", "s"), "--scores", "s.csv")

    def by_slice(name):
        return {(row["stream"], row["time"]): float(row["score"]) for row in scores(name)}

    assert by_slice("s.csv") == pytest.approx(by_slice(fixture / "scores.csv"), abs=0.01)
    assert (alerts[-1]["id"], alerts[-1]["status"], notes) == ("787dbbc74e43c179", "resolved", "")
