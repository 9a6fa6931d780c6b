"""The one place where a view's settings become a linear or kernel model."""

from streamdet.config.model import ModelConfig
from streamdet.models.kernel_pca import KernelPCA


def new_manifold(settings: ModelConfig, *, max_rank: int, half_life: float, fixed_rank: int | None = None) -> KernelPCA:
    return KernelPCA(
        settings.kernel, settings.degree, settings.bandwidth, settings.landmarks, max_rank, fixed_rank, half_life
    )
