"""From the columns that are off to findings: one for each event, less what the operator has ruled out."""

from dataclasses import dataclass

import numpy as np

from streamdet.arrays import Floats, Mask
from streamdet.detect.findings import Context, Finding, Reading
from streamdet.detect.network.columns import OFF, Columns
from streamdet.detect.network.drift import log_ratio
from streamdet.detect.network.explain import Scene
from streamdet.detect.network.residual import ResidualTest
from streamdet.detect.network.routes import Routing
from streamdet.detect.network.subspace import Subspace
from streamdet.detect.regions import departure_evidence, known_bad_surprise, marked_departure

_SAME_ONSET = 8  # slices; columns that go off this close together are one event
_MOST_EVENTS = 8


@dataclass(eq=False)
class Inquiry:
    """The residual test of one slice."""

    scene: Scene
    context: Context
    columns: Columns
    subspace: Subspace | None
    routing: Routing | None

    def run(self, test: ResidualTest, distance: float | None, now: int) -> Reading:
        """Also holds the columns that it finds anomalous."""
        slice_, limit = self.scene.slice_, self.context.limits["network", "residual"]
        surprise = test.surprise(slice_, distance, limit, slice_.judged)
        active = surprise > limit or self.columns.held.any()
        blamed = test.blame(slice_, distance, limit) if active else np.zeros(len(slice_.known), bool)
        self.columns.hold(slice_, blamed, self._episode_of(blamed, now) if active else now, now)
        if not (active or self.context.regions):
            return Reading("network", "residual", surprise)

        coordinates, findings = self._coordinates(), []
        region = marked_departure(self.context.regions, self.scene.stream, self.scene.names, coordinates)
        if region is None:
            for event in self._events():
                news = surprise > limit and (event & blamed).any()
                findings += self._findings(event, surprise if news else test.surprise(slice_, None, limit, event))
        elif region.verdict == "bad":
            event = np.abs(coordinates) >= np.abs(coordinates).max() / 2
            findings = self._findings(event, max(surprise, known_bad_surprise(limit)))
            for finding in findings:
                finding.severity, finding.summary = "warning", f"{finding.summary}; this is in {region.label()}"
        return Reading("network", "residual", max([min(surprise, limit), *(f.surprise for f in findings)]), findings)

    def _episode_of(self, blamed: Mask, now: int) -> int:
        """Columns that have just gone off begin an event only if they jumped, unrelated to any that is under way."""
        columns, slice_ = self.columns, self.scene.slice_
        if (joining := blamed & ~columns.in_episode).any():
            strongest = int((np.abs(slice_.strengths) * joining).argmax())
            gradual = abs(slice_.jumps[strongest]) < abs(slice_.shifts[strongest])
            for episode in np.unique(columns.episode[columns.in_episode])[::-1].tolist():
                members = columns.in_episode & (columns.episode == episode)
                related = self.subspace is not None and self.subspace.related(strongest, members)
                if gradual or related or now - episode <= _SAME_ONSET * self.scene.length:
                    return int(episode)
        return now

    def _events(self) -> list[Mask]:
        """The columns of each event that are off in the direction, and by the ratio, that the operator cares about."""
        slice_, settings, held = self.scene.slice_, self.context.config.detection, self.columns.held
        values, usual = slice_.values, slice_.usual
        smaller, larger = np.sort(np.abs([values, usual]), axis=0)
        off = (held * (values - usual) > 0) & slice_.judged
        off &= (larger >= settings.min_ratio * smaller) | (values * usual < 0)
        if settings.direction != "both":
            off &= (held > 0) == (settings.direction == "rise")
        episodes = self.columns.episode * self.scene.counts  # the columns of traffic all describe one whole
        return [off & (episodes == episode) for episode in np.unique(episodes[off])[-_MOST_EVENTS:]]

    def _findings(self, event: Mask, surprise: float) -> list[Finding]:
        scene, finding = self.scene, None
        if scene.counts:
            routed = self.routing and self.subspace and self.routing.flow_behind(scene.slice_, self.subspace, event)
            finding = scene.count_finding(event, surprise, routed or None)
        elif not (finding := scene.traffic_finding(event, surprise, self.context.config.detection)):
            return []
        finding.evidence |= departure_evidence(scene.stream, scene.names, self._coordinates() * event)
        return [finding]

    def _coordinates(self) -> Floats:
        """Where regions lie: log ratios, which keep their meaning as spreads change, faded out within the noise."""
        slice_ = self.scene.slice_
        ratios = log_ratio(slice_.values, slice_.usual, self.columns.spreads.unit())
        coordinates: Floats = ratios * np.minimum(np.abs(slice_.strengths) / OFF, 1) ** 2
        return coordinates
