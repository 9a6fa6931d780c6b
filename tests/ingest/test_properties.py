"""What holds for any input, and agreement with independent parsers."""

import csv
import io
import json
import os
import random
import subprocess
import sys
from dataclasses import fields
from datetime import UTC, datetime, timedelta, timezone
from ipaddress import ip_address
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdet.config.inputs import InputConfig
from streamdet.ingest import native, sources
from streamdet.ingest.messages import MessageDecoder
from streamdet.ingest.records import Batch, Decoded, Records, Windows
from streamdet.network import pack_address
from streamdet.times import from_datetime
from tests.support import inputs
from tests.support.damage import damaged, good_files
from tests.support.inputs import Flow, decode, flows_of, records_of, some_flows


def same_rows(a, b):
    return all(np.array_equal(getattr(a, column.name), getattr(b, column.name)) for column in fields(a))


def test_no_input_crashes_a_parser_hangs_it_or_reads_out_of_bounds(tmp_path):
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-W", "error::RuntimeWarning", "-m", "tests.support.damage", tmp_path, "80"]
    run = subprocess.run(
        command, env=checked, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=600
    )
    assert run.returncode == 0, run.stderr
    assert int(run.stdout) > 10_000


@pytest.mark.parametrize("writer", inputs.MESSAGE_WRITERS)
def test_a_bad_message_never_changes_the_others(writer):
    rng, flows = random.Random(2), some_flows(300)
    bad = Flow(src="10.9.9.9", src_port=7, start=inputs.T0 - 10**6)
    decoded = decode([message for flow in flows for message in (damaged(writer(bad), rng), writer(flow))])
    assert [flow for flow in flows_of(decoded) if flow in set(flows)] == flows
    assert len(decoded.rejects) > 100
    assert all(reject.position % 2 == 0 for reject in decoded.rejects)
    assert sum(decoded.tally.skipped.values()) == len(decoded.rejects)


def test_the_result_does_not_depend_on_how_messages_are_batched():
    rng = random.Random(3)
    writers = (*inputs.JSON_WRITERS, inputs.protobuf_v1, inputs.protobuf_v2, inputs.argus_row)
    messages = [rng.choice(writers)(flow) for flow in some_flows(600)]
    messages = [damaged(message, rng) if rng.random() < 0.4 else message for message in messages]
    decoder, singly = MessageDecoder(InputConfig(), "flows"), Decoded()
    for index, message in enumerate(messages):
        decoded = decoder.decode([message])
        singly.batches += decoded.batches
        singly.tally.add(decoded.tally)
        singly.rejects += [(index, reject.reason) for reject in decoded.rejects]
    together = decode(messages)
    assert same_rows(records_of(together), records_of(singly))
    assert [(reject.position, reject.reason) for reject in together.rejects] == singly.rejects
    assert (together.tally.accepted, together.tally.ignored) == (singly.tally.accepted, singly.tally.ignored)


@pytest.mark.parametrize("index", range(len(good_files())))
def test_the_result_does_not_depend_on_where_chunks_end(index, tmp_path, monkeypatch):
    whole = inputs.read_bytes(tmp_path, good_files()[index])
    for size in (7, 61):
        monkeypatch.setattr(sources, "CHUNK_BYTES", size)
        pieces = inputs.read_bytes(tmp_path, good_files()[index])
        assert pieces.tally == whole.tally
        assert sorted(m for b in pieces.batches for m in native.encode(b)) == sorted(
            m for b in whole.batches for m in native.encode(b)
        )


def is_json(text):
    try:
        json.loads(text, parse_constant=lambda name: int(name))
    except ValueError:
        return False
    return True


def test_the_scanner_accepts_exactly_the_json_that_the_standard_library_does():
    rng = random.Random(4)
    extra = b'[{"a": [], "b\\n\\u00e9": {"c": -1.5e+3}}, [true, false, null, 0, 0.25, "x\\"y"], {}]'
    values = (damaged(extra, rng) for _ in range(5000))
    messages = [inputs.native(Flow())[:-1] + b', "extra": %b, "z": 1}' % value for value in values if value.isascii()]
    expected = [index for index, message in enumerate(messages) if not is_json(message)]
    assert 100 < len(expected) < len(messages) - 100
    assert [reject.position for reject in decode(messages).rejects] == expected


def packed(text):
    try:
        return pack_address(text)
    except ValueError:
        return None


def test_addresses_are_read_as_the_standard_library_reads_them():
    rng = random.Random(5)
    groups = ["", "", "0", "1", "ffff", "DB8", "12345", "g", "10.0.0.255", "1.2.3", "256.1.1.1"]
    texts = [":".join(rng.choices(groups, [2, 2, 4, 4, 4, 4, 1, 1, 1, 1, 1], k=rng.randint(1, 9))) for _ in range(5000)]
    texts += [str(ip_address(rng.getrandbits(128) & rng.getrandbits(128) << rng.randrange(128))) for _ in range(300)]
    decoded = decode([inputs.native(Flow(src=text)) for text in texts])
    assert list(map(tuple, records_of(decoded).src.tolist())) == list(filter(None, map(packed, texts)))


@given(
    st.lists(st.tuples(st.datetimes(datetime(1970, 1, 3), datetime(2199, 12, 1)), st.integers(-720, 840)), min_size=1)
)
def test_times_are_read_as_the_standard_library_writes_them(moments):
    moments = [moment.replace(tzinfo=timezone(timedelta(minutes=offset))) for moment, offset in moments]
    for spell in (datetime.isoformat, lambda moment: moment.astimezone(UTC).strftime("%Y/%m/%d %H:%M:%S.%f")):
        decoded = decode([inputs.native(Flow(), time=spell(moment)) for moment in moments])
        assert records_of(decoded).end.tolist() == [from_datetime(moment) for moment in moments]


@given(st.lists(st.text('ab ,;"\n', max_size=8), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_any_quoted_text_may_stand_beside_a_flow(tmp_path_factory, notes, delimiter):
    text, flows = io.StringIO(), some_flows(len(notes))
    rows = (line.split(",") for line in inputs.file_of(inputs.native_row, flows).decode().splitlines())
    csv.writer(text, delimiter=delimiter).writerows(
        [row[0], note, *row[1:]] for row, note in zip(rows, ["note", *notes], strict=True)
    )
    assert flows_of(inputs.read_bytes(tmp_path_factory.getbasetemp(), text.getvalue().encode())) == flows


def test_encoded_records_come_back_exactly_whatever_the_default_sampling():
    rng, rows = np.random.default_rng(6), Records.zeros(500)
    rows.end[:] = rng.integers(0, 4 * 10**18, 500) >> rng.integers(0, 40, 500)
    rows.start[:] = rows.end - rng.integers(0, rows.end)
    rows.src[:] = rng.integers(0, 1 << 64, (500, 2), np.uint64)
    rows.dst[:, 1] = 0xFFFF << 32 | rng.integers(0, 1 << 32, 500)
    rows.proto[:] = 6
    for column, top in ((rows.src_port, 65536), (rows.dst_port, 65536), (rows.flags, 256), (rows.role, 5)):
        column[:] = rng.integers(0, top, 500)
    rows.flows[:], rows.packets[:], rows.bytes[:] = rng.integers(0, 1 << 32, (3, 500))
    (batch,) = decode(native.encode(Batch('Zürich "b"', rows, 0)), sampling_rate=100).batches
    assert batch.stream == 'Zürich "b"'
    assert same_rows(batch.rows, rows)


def test_encoded_windows_come_back_exactly():
    windows = Windows(np.array([10**18 + 1, 10**18 + 7]), ("a", 'é"'), np.array([[0.1, np.nan], [1e20 / 3, 0]]))
    (batch,) = decode(native.encode(Batch("edge", windows, 0))).batches
    assert (batch.stream, batch.rows.names, batch.rows.time.tolist()) == ("edge", windows.names, windows.time.tolist())
    np.testing.assert_array_equal(batch.rows.values, windows.values)
