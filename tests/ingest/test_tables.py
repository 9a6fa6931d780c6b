"""Tables as people save them."""

import math
import subprocess
import sys

import numpy as np
import pytest

from streamdet.errors import UserError
from streamdet.ingest.tables import open_table, parse_number
from tests.support import inputs
from tests.support.inputs import decode, flows_of, read_bytes, some_flows

CLEAN = "time,in,out\n2024-03-13T14:00:00Z,1234.5,7\n2024-03-13T14:05:00Z,,8\n"
TIMES = [1_710_338_400, 1_710_338_700]


def windows_of(decoded):
    return [
        (
            batch.stream,
            time // 10**9,
            {name: v for name, v in zip(batch.rows.names, row, strict=True) if not math.isnan(v)},
        )
        for batch in decoded.batches
        for time, row in zip(batch.rows.time.tolist(), batch.rows.values.tolist(), strict=True)
    ]


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decimal comma": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Uplink report,,\nExported,2024-03-14,\n,,\n" + CLEAN + ",,\n\n",
    "named otherwise": CLEAN.replace("time", "Timestamp (UTC)").replace(",,", ", N/A ,"),
    "out of order": "time,in,out\n1710338700,,8\n1710338400000,1234.5,7",
    "notes": 'time,note,in,out,\n2024-03-13 14:00,"a,\nb",1234.5,7,\n2024-03-13 14:05,,,8,\n',
    "row numbers": ",time,in,out\n0,20240313T140000Z,1234.5,7\n1,202403131405,,8\n",
    "date and time": "Date,Time,in,out\n13.03.2024,14:00,1234.5,7\n13.03.2024,14:05,,8\n",
    "american": "time,in,out\n3/13/24 2:00 PM,1234.5,7\n3/13/24 2:05 PM,,8\n",
    "month names": 'time,in,out\n"Wed, 13 Mar 2024 15:00:00 +0100",1234.5,7\n"March 13th, 2024 14:05",,8\n',
    "joined": CLEAN.replace("7\n", "7\ntime,in,out\n"),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_count_table_gives_the_clean_result(name, tmp_path):
    decoded = read_bytes(tmp_path, SAVED[name].encode())
    assert windows_of(decoded) == [("default", TIMES[0], {"in": 1234.5, "out": 7}), ("default", TIMES[1], {"out": 8})]
    assert decoded.rejects == []


def test_a_saved_flow_table_gives_the_clean_result(tmp_path):
    rows = [
        f"{inputs.stamp(f.start + 5 * 86400, '%d/%m/%Y %H:%M:%S')};2,000;"
        f'"{f.src}";{f.dst};{f.proto};{f.src_port};443;3;1.200'
        for f in some_flows(3)
    ]
    header = "FIRSTSEEN;Duration;SrcAddr;DstAddr;Proto;SrcPort;DstPort;Packets;Bytes"
    data = "\r\n".join(["\ufeffExport;;", "", header, rows[0], ";;;;", *rows[1:]]).encode()
    found = flows_of(read_bytes(tmp_path, data, decimal_mark=","))
    assert found == [inputs.Flow(**vars(f) | {"start": f.start + 432000, "end": f.end + 432000}) for f in some_flows(3)]


@pytest.mark.parametrize(
    ("text", "cause", "answer", "first"),
    [
        ("time,a\n01/02/2024,5\n", "01/02/2024.*date_order", {"date_order": "day-first"}, (1706745600, 5)),
        ("time;a\n1;1,234\n", "1,234.*decimal_mark", {"decimal_mark": ","}, (1, 1.234)),
    ],
)
def test_what_is_ambiguous_is_refused_until_a_setting_decides(text, cause, answer, first, tmp_path):
    with pytest.raises(UserError, match=cause):
        read_bytes(tmp_path, text.encode())
    assert windows_of(read_bytes(tmp_path, text.encode(), **answer)) == [("default", first[0], {"a": first[1]})]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04....", "workbook"),
        (b"time,a,a\n1,2,3\n", "two columns are named 'a'"),
        (b"time,a\n45364.5,1\n45364.6,2\n", "day number"),
        (b"time,from,to,size\n1,10.0.0.1,10.0.0.2,60\n", r"\[input.mapping\]"),
        (b"time,a,b\n1,2,3\n2,2,3\ntime,b,a\n3,3,2\n", "second header"),
        (b"a,b\n1,2\n", "`time` column"),
    ],
)
def test_a_table_that_cannot_be_read_gets_its_cause(data, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        read_bytes(tmp_path, data)


def test_bad_cells_are_reported_with_their_line_and_cost_no_other_counter(tmp_path):
    bad = ["20,-1,1", "21,inf,1", "22,oops,1", "23,1", "01/02/2024,1,1"]
    decoded = read_bytes(tmp_path, "\n".join(["time,a,b", *(f"{time},1,2" for time in range(10)), *bad]).encode())
    assert [(time, counts["b"], counts.get("a", 0) > 0) for _, time, counts in windows_of(decoded)[9:]] == [
        (9, 2, True),
        *((time, 1, False) for time in (20, 21, 22)),
    ]
    assert {r.reason: r.position for r in decoded.rejects} == {
        "negative": 12,
        "too_large": 13,
        "bad_value": 14,
        "truncated": 15,
    }
    assert decoded.tally.skipped["bad_value"] == 2


def test_a_bad_counter_in_json_costs_no_other(tmp_path):
    lines = [b'{"time": %d, "counts": {"a": %s, "b": 2}}' % pair for pair in enumerate([b"1", b'"many"', b"-1"])]
    decoded = read_bytes(tmp_path, b"\n".join(lines))
    assert [counts["b"] for *_, counts in windows_of(decoded)] == [2, 2, 2]
    assert decoded.tally.skipped == {"bad_value": 1, "negative": 1}


def test_a_stream_column_and_counters_that_come_and_go(tmp_path):
    expected = [("a", 0, {"x": 1}), ("a", 60, {"x": 3, "y": 4}), ("b", 0, {"y": 2})]
    assert windows_of(read_bytes(tmp_path, b"time,stream,x,y\n60,a,3,4\n0,b,,2\n0,a,1,\n")) == expected
    messages = [
        b'{"time": 0, "stream": "a", "counts": {"x": 1}}',
        b'{"time": 0, "stream": "b", "counts": {"x": null, "y": 2}}',
        b'{"time": 60, "stream": "a", "counts": {"x": 3, "y": 4}}',
    ]
    assert windows_of(decode(messages)) == expected
    assert windows_of(read_bytes(tmp_path, b"\n".join(reversed(messages)))) == expected


def test_a_count_table_needs_no_compiler(tmp_path):
    (tmp_path / "counts.csv").write_text(CLEAN)
    script = "import sys; from streamdet.cli.main import main; main(sys.argv[1:]); sys.exit('numba' in sys.modules)"
    run = subprocess.run([sys.executable, "-c", script, "inspect", tmp_path / "counts.csv"], capture_output=True)
    assert (run.returncode, run.stdout.split()[:2]) == (0, [b"format", b"counts"])


@pytest.mark.parametrize(
    ("text", "header", "first_line"),
    [("  1.5   2\n  3    nan\n", None, 1), ("Title\n\nx;y\n1,5;2\n3;\n", ("x", "y"), 4)],
)
def test_any_table_opens_with_or_without_a_header(text, header, first_line, tmp_path):
    (tmp_path / "table").write_text(text)
    with open_table(tmp_path / "table") as table:
        rows = list(table.rows)
    assert (table.layout.header, rows[0][0]) == (header, first_line)
    numbers = [[parse_number(cell, table.layout.decimal_mark) for cell in cells] for _, cells in rows]
    np.testing.assert_array_equal(numbers, [[1.5, 2], [3, np.nan]])
