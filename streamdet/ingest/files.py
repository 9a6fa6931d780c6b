"""Files, folders and standard input."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np

from streamdet.config.inputs import InputConfig
from streamdet.errors import UserError
from streamdet.ingest.order.batches import merge, take, times_of
from streamdet.ingest.order.census import Census, Totals
from streamdet.ingest.order.sorter import TimeSorter
from streamdet.ingest.outcome import UNREADABLE_FILE
from streamdet.ingest.readers.chunks import Chunk, EmptyFileError, UnreadableFileError, read_chunks
from streamdet.ingest.readers.context import Context
from streamdet.ingest.records import Batch, Decoded, Reject, Tally
from streamdet.ingest.skips import SkipLog
from streamdet.ingest.sources import open_source

Progress = Callable[[str, float | None], None]
Paths = Sequence[str | Path]

_IN_MEMORY_BYTES = 8 << 20


def read_in_order(paths: Paths, config: InputConfig, progress: Progress = lambda *_: None) -> Iterator[Decoded]:
    """The rows of all files by end time. The first item holds the tally and the first reject for each reason.

    Standard input alone is a stream instead: its rows, tallies and rejects come as they arrive.
    """
    if [str(path) for path in paths] == ["-"]:
        yield from _stream(Context(config), progress)
        return
    with SpooledTemporaryFile(_IN_MEMORY_BYTES) as spill:
        sorter, census = TimeSorter(spill), Census()
        report = _read_all(paths, config, progress, census, sorter.add)
        spans = census.drop_strays(report)
        _refuse_if_nothing_read(report.tally, paths)
        yield report
        for batches, share in sorter.drain():
            progress("Working through the records", share)
            kept = [_within(batch, spans[batch.stream]) for batch in batches]
            yield Decoded([batch for batch in kept if len(batch.rows)])


def survey(paths: Paths, config: InputConfig, progress: Progress) -> tuple[Decoded, dict[str, list[Totals]]]:
    """The tally and rejects that `read_in_order` would give, and the totals of each stream hour by hour."""
    census = Census()
    report = _read_all(paths, config, progress, census, lambda _: None)
    census.drop_strays(report)
    return report, census.totals()


def _stream(context: Context, progress: Progress) -> Iterator[Decoded]:
    tally = Tally()
    progress("Reading standard input", None)
    with open_source("-") as source:
        for chunk in read_chunks(source, context):
            tally.add(chunk.outcome.tally)
            yield replace(chunk.report(), batches=merge((each.batch, each.positions) for each in chunk.outcome.pieces))
    _refuse_if_nothing_read(tally, [source.name])


def _read_all(
    paths: Paths, config: InputConfig, progress: Progress, census: Census, keep: Callable[[Batch], None]
) -> Decoded:
    context, log = Context(config), SkipLog()
    files = _list_files(paths)
    for index, (path, named) in enumerate(files):
        own = SkipLog()
        try:
            for chunk, share in _read_file(path, context):
                progress(f"Reading {Path(path).name}", None if share is None else (index + share) / len(files))
                own.add(chunk.report())
                census.add(chunk)
                for piece in chunk.outcome.pieces:
                    keep(piece.batch)
            log.add(Decoded([], own.tally, list(own.first.values())))
        except UnreadableFileError as error:
            # Folders hold notes and checksums too, and a rotated log may well be empty.
            if len(files) == 1 or (named and not isinstance(error, EmptyFileError)):
                raise
            log.add(Decoded([], Tally(skipped={UNREADABLE_FILE: 1}), [Reject(0, UNREADABLE_FILE, str(error))]))
    if UNREADABLE_FILE in log.first and not log.tally.accepted:
        raise UserError(log.first[UNREADABLE_FILE].detail)
    return Decoded([], log.tally, list(log.first.values()))


def _read_file(path: str | Path, context: Context) -> Iterator[tuple[Chunk, float | None]]:
    with open_source(path) as source:
        for chunk in read_chunks(source, context):
            yield chunk, source.share_read


def _list_files(paths: Paths) -> list[tuple[str | Path, bool]]:
    """Each file once, in an order that does not depend on the one given, and whether it was itself named."""
    files: dict[Path, tuple[str | Path, bool]] = {}
    for given in paths:
        path = Path(given)
        if path.is_dir():
            inside = [each for each in path.rglob("*") if each.is_file() and not _is_hidden(each.relative_to(path))]
            if not inside:
                raise UserError(f"{given}: the folder holds no files")
            files = {each.resolve(): (each, False) for each in inside} | files
        elif path.exists() or str(given) == "-":
            files[path.resolve()] = (given, True)
        else:
            raise UserError(f"{given}: no such file or folder")
    return [files[key] for key in sorted(files)]


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _within(batch: Batch, span: tuple[int, int]) -> Batch:
    return take(batch, slice(*np.searchsorted(times_of(batch), span).tolist()))


def _refuse_if_nothing_read(tally: Tally, paths: Paths) -> None:
    if not tally.accepted:
        ignored = ", ".join(f"{count:,} {reason}" for reason, count in tally.ignored.items())
        where = str(paths[0]) if len(paths) == 1 else "the input"
        raise UserError(
            f"{where}: holds no flows, packets or count windows" + (f" (ignored: {ignored})" if ignored else "")
        )
