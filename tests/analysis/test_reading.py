import gzip

import numpy as np
import pytest

from streamdet.analysis.opening import open_sheet
from streamdet.analysis.roles import Choices, assign_roles
from streamdet.analysis.table import read_table
from streamdet.errors import UserError


@pytest.fixture
def sheet(tmp_path):
    def opened(text, name="t", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_sheet(str(tmp_path / name), **options)

    return opened


def roles(sheet, training=None, **choices):
    return " ".join(column.role for column in assign_roles(sheet, training, Choices(**choices)))


def read(sheet):
    return read_table(sheet, assign_roles(sheet, None, Choices()))


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2000,3\n4,5,-6\n7,8,9\n",
        "a,b,c\n1.5,2000,3\n4,5,-6\n7,8,9",
        "  1.5e+000  2.0e+003  3\n  4  5  -6\n  7  8  9\n",
        "\ufeffa;b;c\r\n1,5;2.000;3\r\n;;\r\n4;5;-6\r\n7;8;9\r\n",
        'Report,,\n\na,b,c\n"1.5","2,000",3\n4,5,-6\na,b,c\n7,8,9\n',
        ",0,1,2\n0,1.5,2000,3\n1,4,5,-6\n2,7,8,9\n",
        "0,1,2\n1.5,2000,3\n4,5,-6\n7,8,9\n",
        '"a" "b" "c"\n"1" 1.5 2000 3\n"2" 4 5 -6\n"3" 7 8 9\n',
        "host,80,443,53\nx,1.5,2000,3\ny,4,5,-6\nz,7,8,9\n",
        "a,b,c\nms,B,-\n1.5,2000,3\n4,5,-6\n7,8,9\nExported on Monday\n",
        "n,a,b,c\nx,1.5,2000,3\ny,4,5,-6\nz,7,8,9\nTotal,12.5,2013,6\n\n",
        "# made by a script\n1.5\t2000\t3\n4\t5\t-6\n7\t8\t9\n",
        gzip.compress(b"1.5,2000,3\n4,5,-6\n7,8,9\n", mtime=0),
    ],
)
def test_one_matrix_however_it_is_saved(sheet, text):
    assert read(sheet(text)).numbers.tolist() == [[1.5, 2000, 3], [4, 5, -6], [7, 8, 9]]


def test_a_first_row_with_many_gaps_is_no_title(sheet):
    table = read(sheet("x,,,,,5\ny,1,2,3,4,5\nz,2,4,6,8,10\n"))
    assert table.ids.tolist() == ["x", "y", "z"]
    assert np.isnan(table.numbers[0]).sum() == 4


def test_the_header_can_be_stated(sheet):
    assert read(sheet("80,443\n1,2\n3,4\n", has_header=True)).number_names == ["80", "443"]
    assert read(sheet("0,1,2\n1,2,5\n3,4,5\n", has_header=False)).rows == 3


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("", "{r},tcp,{r},normal.", "number category number label"),
        ("", "{i},{r},{r}", "id number number"),
        ("", "10.0.0.{i},{r},{r}", "id number number"),
        ("", "2024-01-01 00:{r}:00,{r},{r}", "id number number"),
        ("n,bytes,proto\n", "{i},{r},tcp", "number number category"),
        ("Time,flow_id,bytes,Label,attack_cat\n", "{i},{i},{r},0,dos", "id ignored number label ignored"),
    ],
)
def test_roles_are_recognised(sheet, header, row, expected):
    assert roles(sheet(header + "\n".join(row.format(i=i, r=10 + i * 7 % 5) for i in range(40)))) == expected


def test_roles_can_be_chosen(sheet):
    table = sheet("7,80,0,tcp\n3,443,1,tcp\n5,80,0,udp\n")
    assert roles(table, label="none") == "number number number category"
    assert roles(table, id="1", categorical=["2"], label="-2") == "id category label category"
    assert roles(table, ignore=["last"]) == "number number number ignored"
    with pytest.raises(UserError, match='no column "9"'):
        roles(table, label="9")


def test_either_table_may_lack_the_label(sheet):
    bare, labelled = sheet("1,5\n3,4\n", "bare"), sheet("1,5,0\n3,4,1\n", "labelled")
    assert roles(bare, labelled) == roles(labelled, bare) == "number number label"
    with pytest.raises(UserError, match=r"has 2 columns, but .* has 4"):
        roles(bare, sheet("1,5,3,4\n5,6,7,8\n"))


def test_training_columns_are_matched_by_name(sheet):
    table, training = sheet("a,b\n1,2\n3,4\n"), sheet("label,B,a\nok,20,10\nok,40,30\n", "training")
    columns = assign_roles(table, training, Choices())
    assert read_table(training, columns, training=True).numbers.tolist() == [[10, 20], [30, 40]]
    with pytest.raises(UserError, match='has no column "b"'):
        roles(table, sheet("a,c\n1,2\n3,4\n", "training"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,4\n5,six\n", 'line 4: "six" in b is not a number'),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4: has 3 cells"),
        ("1 2 3\n4 5 6\n7 8\n1 2 3\n", "line 3: has 2 cells"),
        ("a,b\n1,(2)\n3,(4)\n5,6\n", 'line 2: "\\(2\\)" in b is not a number'),
        ("a;b\n1;2\n3;1.234\n", "line 3: .* give --decimal-mark"),
        ("a,b\n1,2\n3,1e200\n", "line 3: .* limit"),
        (gzip.compress(b"1,2\n" * 99, mtime=0)[:-9], "cut off"),
    ],
)
def test_a_refusal_names_the_cause(sheet, text, complaint):
    with pytest.raises(UserError, match=complaint):
        read(sheet(text))
