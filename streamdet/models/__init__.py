"""The mathematics, usable as a library: numpy in, numpy out.

A model takes rows in batches with `learn(rows, weights=None)` and rates others with `score(rows)`; larger is stranger.
Each name is imported when first used, so one model does not pay for what the others need.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamdet.models.calibration import TailCalibrator as TailCalibrator
    from streamdet.models.completion import Completion as Completion
    from streamdet.models.completion import complete as complete
    from streamdet.models.encoding import OneHot as OneHot
    from streamdet.models.encoding import ZScores as ZScores
    from streamdet.models.error_variance import ErrorVarianceModel as ErrorVarianceModel
    from streamdet.models.error_variance import ErrorVariances as ErrorVariances
    from streamdet.models.forecast import Forecaster as Forecaster
    from streamdet.models.kernel_pca import KernelPCA as KernelPCA
    from streamdet.models.kmeans import KMeans as KMeans
    from streamdet.models.matching import Components as Components
    from streamdet.models.matching import Matching as Matching
    from streamdet.models.matching import match_components as match_components
    from streamdet.models.routing import identify_flow as identify_flow
    from streamdet.models.svd import IncrementalSVD as IncrementalSVD
    from streamdet.models.svd import knee as knee

_EXPORTS = {
    "calibration": ("TailCalibrator",),
    "completion": ("Completion", "complete"),
    "encoding": ("OneHot", "ZScores"),
    "error_variance": ("ErrorVarianceModel", "ErrorVariances"),
    "forecast": ("Forecaster",),
    "kernel_pca": ("KernelPCA",),
    "kmeans": ("KMeans",),
    "matching": ("Components", "Matching", "match_components"),
    "routing": ("identify_flow",),
    "svd": ("IncrementalSVD", "knee"),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
