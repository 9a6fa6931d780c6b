import bz2
import gzip
import json
import lzma
import random
import select
import subprocess
import sys
import tracemalloc

import cramjam
import pytest

from streamdet.cli.main import main
from streamdet.config.inputs import InputConfig
from streamdet.errors import UserError
from streamdet.ingest import files, sources
from streamdet.ingest.order import sorter
from streamdet.ingest.skips import SkipLog
from tests.support import inputs
from tests.support.inputs import T0, Flow, file_of, flows_of, native, native_row, read_bytes, read_paths, some_flows

DAY = 86400
COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, lambda data: bytes(cramjam.zstd.compress(data))]


@pytest.fixture
def small_steps(monkeypatch):
    for name, rows in (("RUN", 2048), ("BLOCK", 256), ("STEP", 1024)):
        monkeypatch.setattr(sorter, name, rows)
    monkeypatch.setattr(sources, "CHUNK_BYTES", 1 << 15)
    monkeypatch.setattr(files, "_IN_MEMORY_BYTES", 1 << 15)


def at_times(times):
    return b"time,src_addr,dst_addr\n" + b"".join(b"%d,10.0.0.1,10.0.0.2\n" % time for time in times)


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compressed_files_in_several_parts(compress, tmp_path):
    flows = some_flows(6)
    data = compress(file_of(native, flows[:2])) + compress(file_of(native, flows[2:]))
    assert flows_of(read_bytes(tmp_path, data)) == flows


def test_a_cut_off_archive_gives_what_it_holds_and_says_so(tmp_path):
    stored = gzip.compress(file_of(native_row, some_flows(9)), compresslevel=0)
    decoded = read_bytes(tmp_path, stored[: stored.rindex(b"00\n")])  # inside the last number
    assert flows_of(decoded) == some_flows(8)
    assert decoded.tally.skipped == {"truncated": 1}


def test_shuffled_files_of_several_formats_come_out_by_end_time(tmp_path, small_steps):
    flows = some_flows(9000)
    shuffled = random.Random(1).sample(flows, len(flows))
    (tmp_path / "old").mkdir()
    for index, (name, writer) in enumerate({"b.log": inputs.zeek_row, "old/a.1": native, "c": native_row}.items()):
        (tmp_path / name).write_bytes(file_of(writer, shuffled[index::3]))
    (tmp_path / "notes.json").write_text('{"taken": "by the lab"}')
    (tmp_path / "rotated").touch()
    decoded = read_paths([tmp_path / "c", tmp_path])
    assert flows_of(decoded) == flows
    assert len(decoded.batches) > 3
    assert decoded.tally.skipped == {"unreadable_file": 2}


def test_memory_does_not_grow_with_the_input(tmp_path, small_steps):
    peaks = []
    for rows in (100, 10_000, 100_000):  # the first only loads the code
        (tmp_path / "flows").write_bytes(at_times(T0 + index // 100 for index in range(rows)))
        tracemalloc.start()
        assert (
            sum(len(b.rows) for d in files.read_in_order([tmp_path / "flows"], InputConfig()) for b in d.batches)
            == rows
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.parametrize("stray", [T0 + 49 * DAY, 5, T0 + DAY])
def test_a_time_far_from_all_others_is_skipped(stray, tmp_path):
    times = list(range(T0, T0 + 3000))
    decoded = read_bytes(tmp_path, at_times([*times[:10], stray, *times[10:]]))
    assert [flow.end for flow in flows_of(decoded)] == times
    assert (decoded.tally.accepted, decoded.tally.skipped) == ({"native": 3000}, {"far_time": 1})
    assert decoded.rejects[0].position == 12


@pytest.mark.parametrize(
    "times",
    [
        [T0 + day * DAY + minute * 60 for day in (0, 1, 2, 5, 6) for minute in range(480)],
        [*range(T0, T0 + 2000), *range(T0 + 3 * DAY, T0 + 3 * DAY + 10)],
        [T0 + month * 30 * DAY for month in range(12)],
        list(range(100)),
    ],
    ids=["working days", "a little after a weekend", "monthly", "a clock that starts in 1970"],
)
def test_real_gaps_and_shifted_clocks_are_kept(times, tmp_path):
    assert [flow.end for flow in flows_of(read_bytes(tmp_path, at_times(times)))] == times


def test_the_first_skip_of_each_kind_is_reported_with_its_line(tmp_path, small_steps):
    lines = list(map(native, some_flows(900)))
    lines[500], lines[700], lines[701] = lines[500][:40], native(Flow(), bytes=-1), native(Flow(), packets=-1)
    lines[800] = b"x" * (5 << 20)
    lines[850] = b'{"no": "flow"}'
    log = SkipLog()
    log.add(read_bytes(tmp_path, b"\n".join(lines)))
    assert log.tally.accepted == {"native": 895}
    assert {reason: each.position for reason, each in log.first.items()} == {
        "truncated": 501,
        "negative": 701,
        "too_large": 801,
        "unrecognised": 851,
    }
    assert log.lines()[0] == f"skipped 2 as negative; first: {tmp_path / 'input'}, line 701: `bytes` is negative: '-1'"


def test_joined_logs_may_change_their_columns(tmp_path):
    a, b = Flow(), Flow(T0 + 9, T0 + 9, "10.0.0.1", "10.0.0.2", 0, 0, 0, 7, 0)
    other_log = b"#fields\tts\tpeer\n1710000000.0\tzeek\n#close\t2024\n"
    conn_log = b"#fields\tid.resp_h\tid.orig_h\tts\torig_pkts\n10.0.0.2\t10.0.0.1\t1710000009\t7\n"
    summary = b"Summary\nflows,bytes,packets,avg_bps\n1,1200,3,4800\n"
    decoded = read_bytes(tmp_path, file_of(inputs.nfdump_row, [a]) + summary + other_log + conn_log)
    assert (flows_of(decoded), decoded.tally.skipped, decoded.tally.ignored) == ([a, b], {}, {"not_a_flow": 1})


def test_a_list_spread_over_lines_loses_only_its_bad_record(tmp_path):
    text = json.dumps([json.loads(inputs.nfdump_json(flow)) for flow in some_flows(3)], indent=1)
    decoded = read_bytes(tmp_path, text.replace("40001", "4 0001").encode())
    assert (flows_of(decoded), decoded.tally.skipped) == (some_flows(3)[::2], {"malformed": 1})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"[\nNo matching flows\n]\n", "is empty"),
        (random.Random(2).randbytes(5000), "no known format"),
        (b"\x1f\x8b" + bytes(50), "cannot be read"),
        (inputs.HEADERS[native_row], "holds no flows"),
        (file_of(native, [Flow(), Flow(src="a"), Flow(src="b")]), r"mostly unreadable \(2 of 3.*line 2: `src_addr`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_without_usable_records_is_an_error(data, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        read_bytes(tmp_path, data)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(UserError, match="absent: no such file"):
        read_paths([tmp_path / "absent"])


_PRINT_ROWS = """
from streamdet.config.inputs import InputConfig
from streamdet.ingest.files import read_in_order
for decoded in read_in_order(["-"], InputConfig()):
    for batch in decoded.batches:
        print(len(batch.rows), flush=True)
"""


@pytest.mark.parametrize(
    "write",
    [
        lambda count: inputs.pcap(inputs.frames_of(some_flows(count))),
        lambda count: file_of(native, some_flows(count)),
        lambda count: b"time,a\n" + b"".join(b"%d,1\n" % time for time in range(count)),
    ],
    ids=["pcap", "json", "counts"],
)
def test_standard_input_is_read_as_it_arrives(write):
    with subprocess.Popen([sys.executable, "-c", _PRINT_ROWS], stdin=-1, stdout=-1, bufsize=0) as reader:
        for part in (write(1), write(2)[len(write(1)) :]):
            reader.stdin.write(part)
            assert select.select([reader.stdout], [], [], 120)[0]
            assert reader.stdout.readline() == b"1\n"
    assert reader.returncode == 0


def test_inspect_reports_what_detect_would_read(tmp_path, capsys):
    flows = [*some_flows(10), Flow(end=T0 + 49 * DAY), Flow(src="nowhere")]
    (tmp_path / "flows").write_bytes(b"\n".join(inputs.goflow2(flow, sampling_rate=10) for flow in flows))
    assert main(["inspect", str(tmp_path / "flows"), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [facts[key] for key in ("format", "records", "packets", "bytes")] == ["goflow2", 10, 300, 120_000]
    assert (facts["first"], facts["last"]) == ("2024-03-09T16:00:00Z", "2024-03-09T16:00:11Z")
    assert facts["skipped"] == {"bad_value": 1, "far_time": 1}
    assert main(["inspect", str(tmp_path / "flows")]) == 0
    assert "line 12: `src_addr` cannot be read: 'nowhere'" in capsys.readouterr().out
