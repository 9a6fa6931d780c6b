"""What stored state is still valid after the settings change."""

from collections.abc import Sequence
from typing import Any

import msgspec

from streamdet.config import Config
from streamdet.detect.detector import Detector
from streamdet.detect.entities import EntitiesView
from streamdet.detect.gaps import Gaps
from streamdet.detect.network import NetworkView
from streamdet.detect.records import RecordsView


def learning_settings(config: Config) -> dict[str, Any]:
    """The settings that shape what is learned. Any other can change freely."""
    return {
        "slicing": {"slice": config.slicing.slice and int(config.slicing.slice)},
        "detection": {"timezone": config.detection.timezone},
        "network_view": _plain(config.network_view),
        "records_view": _plain(config.records_view),
    }


def relearn(detectors: Sequence[Detector], earlier: dict[str, Any], present: dict[str, Any]) -> list[str]:
    """Reset the views that a change invalidates, and say so. Open incidents always stay."""
    notes = []
    for table, settings in present.items():
        changed = [f"`{table}.{key}`" for key, value in settings.items() if earlier[table].get(key, value) != value]
        if changed:
            for detector in detectors:
                _reset(detector, table)
            notes.append(f"{', '.join(changed)} changed: relearning {_RELEARNED[table]}")
    return notes


_RELEARNED = {
    "slicing": "every model and the slices that were open",
    "detection": "the network view and the entities' daily peaks",
    "network_view": "the network view",
    "records_view": "the records view",
}


def _reset(detector: Detector, table: str) -> None:
    if table == "slicing":
        detector.entities, detector.gaps, detector.slices = EntitiesView(), Gaps(), 0
    if table == "detection":
        detector.entities.forget_seasons()
    if table != "records_view":
        detector.network = NetworkView()
    if table in ("slicing", "records_view"):
        detector.records = RecordsView()


def _plain(section: msgspec.Struct) -> Any:
    return msgspec.json.decode(msgspec.json.encode(section, enc_hook=int))  # durations are the only custom values
