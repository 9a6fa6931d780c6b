"""The examples of the manual's pages on the library and on tables."""

import csv
import doctest
import re
import shlex
from pathlib import Path

from tests.support.tables import plane, run, save

DOCS = Path(__file__).parents[2] / "docs"


def test_the_library_page_prints_what_it_shows():
    outcome = doctest.testfile(str(DOCS / "library.md"), module_relative=False, encoding="utf-8")
    assert outcome.attempted > 20
    assert not outcome.failed


def test_the_commands_of_the_tables_page_run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    today = plane(50, seed=1).astype(object)
    today[3, 3] = ""
    save(tmp_path / "week.csv", plane(), [*"abcdef"])
    save(tmp_path / "today.csv", today, [*"abcdef"])
    for command in re.findall(r"^streamdet (.*)", (DOCS / "tables.md").read_text(encoding="utf-8"), re.MULTILINE):
        run(capsys, *shlex.split(command))
    assert len(list(csv.DictReader(Path("scores.csv").read_text().splitlines()))) == 50
    assert ",," not in Path("filled.csv").read_text()
    assert "week.csv" in Path("report.html").read_text(encoding="utf-8")
