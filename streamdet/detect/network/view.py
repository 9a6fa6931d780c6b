from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from streamdet.alerts.message import Subject
from streamdet.detect.findings import Context, Finding, Reading, Verdict
from streamdet.models.calibration import TailCalibrator
from streamdet.models.svd import IncrementalSVD
from streamdet.slicing.summary import CountSummary, TrafficSummary


@dataclass
class NetworkView:
    TRAFFIC_TESTS: ClassVar[dict[str, float]] = {"residual": 1.0}
    COUNT_TESTS: ClassVar[dict[str, float]] = {"residual": 1.0}

    model: IncrementalSVD = field(default_factory=lambda: IncrementalSVD(max_rank=8))
    calibrator: TailCalibrator = field(default_factory=TailCalibrator)

    def step(self, summary: TrafficSummary | CountSummary, context: Context) -> Verdict:
        values = summary.values if isinstance(summary, CountSummary) else summary.totals.ravel()
        row = np.arcsinh(np.nan_to_num(values))[None]
        reading = Reading("network", "residual", None)
        if self.model.mean.size != row.size:
            self.model = IncrementalSVD(max_rank=8)
        else:
            score = float(np.log1p(self.model.score(row)[0]))
            if self.model.weight >= context.config.detection.warm_up:
                reading.surprise = surprise = self.calibrator.surprise(score)
                if surprise > context.limits["network", "residual"]:
                    subject, text = Subject("stream", summary.stream), f"{summary.stream} is unusual"
                    reading.findings.append(Finding("network", "residual", surprise, "unusual", subject, text, {}))
            self.calibrator.learn(score)
        self.model.learn(row)
        return Verdict([reading])
