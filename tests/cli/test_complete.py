import re

import numpy as np
import pytest

from tests.support.tables import plane, run, save


def test_fills_gaps_and_keeps_every_other_cell_as_written(capsys, tmp_path):
    truth = plane()
    rows = [[f"{i:04}", "ab"[i % 2], *(f"{value:.3f}" for value in row)] for i, row in enumerate(truth)]
    gappy = [list(row) for row in rows]
    gappy[0][2], gappy[7][5] = "", "NA"
    header = ["id", "site", *"abcdef"]
    printed = run(capsys, "complete", save(tmp_path / "t.csv", gappy, header))
    heading, *filled = (line.split(",") for line in printed.out.splitlines())
    assert [float(filled[0][2]), float(filled[7][5])] == pytest.approx([truth[0, 0], truth[7, 3]], abs=0.5)
    filled[0][2], filled[7][5] = rows[0][2], rows[7][5]
    assert (heading, filled) == (header, rows)
    assert "filled 2 cells" in printed.err
    assert 0.1 <= float(re.search(r"held-out error ([\d.]+)%", printed.err)[1]) < 0.5


@pytest.mark.parametrize(("delimiter", "gap"), [(",", ""), ("\t", ""), (" ", "nan")])
def test_a_bare_matrix_keeps_rows_that_are_all_gaps(capsys, tmp_path, delimiter, gap):
    rows = plane().astype(object)
    rows[[0, 100, -1]] = gap
    run(capsys, "complete", save(tmp_path / "t", rows, delimiter=delimiter), "-o", tmp_path / "out")
    filled = np.loadtxt(tmp_path / "out", delimiter=delimiter)
    assert filled.shape == rows.shape
    assert np.isfinite(filled).all()


def test_a_decimal_comma_and_its_delimiter_are_kept(capsys, tmp_path):
    rows = [[f"{i},5", f"{2 * i + 1}"] for i in range(20)]
    rows[3][0] = ""
    printed = run(capsys, "complete", save(tmp_path / "t.csv", rows, ["a", "b"], ";"))
    assert printed.out.splitlines()[4] == "3,5;7"


def test_formulas_are_defused_and_negative_numbers_are_not(capsys, tmp_path):
    table = save(tmp_path / "t.csv", [["=A1", -1, -2], ["-2+3", -2, ""], ["c", -3, "-6e0"]], ["name", "@a", "b"])
    lines = run(capsys, "complete", table).out.splitlines()
    assert [lines[0], lines[1], lines[2][:9], lines[3]] == ["name,'@a,b", "'=A1,-1,-2", "'-2+3,-2,", "c,-3,-6e0"]


def test_says_what_it_cannot_do(capsys, tmp_path):
    table = save(tmp_path / "t.csv", [[1, 2, ""], [2, "", ""]], ["a", "b", "c"])
    notes = run(capsys, "complete", table).err
    assert "no cell of theirs is known: c" in notes
    assert "error is unknown" in notes
    assert "at most 2" in run(capsys, "complete", table, "--rank", 3, status=1).err
    assert "already an input" in run(capsys, "complete", table, "-o", table, status=1).err
