from typing import Annotated, Literal

from msgspec import Meta

from streamdet.config.section import Section


class ModelConfig(Section):
    """The choice between linear and kernel PCA, shared by the tables of the views."""

    kernel: Literal["linear", "rbf", "poly"] = "linear"
    degree: Annotated[int, Meta(ge=2, le=5)] = 2  # of the polynomial kernel
    bandwidth: Annotated[float, Meta(ge=1e-6, le=1e12)] | None = None  # chosen from the data unless set
    landmarks: Annotated[int, Meta(ge=16, le=1024)] = 64  # rows that a kernel model keeps
