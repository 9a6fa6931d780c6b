"""What every method gives once it is fitted to the training rows."""

from abc import ABC, abstractmethod

import numpy as np

from streamdet.analysis.features import Matrix
from streamdet.analysis.result import ChoiceOfK, Factor, Spectrum
from streamdet.arrays import Floats


class Fit(ABC):
    notes: list[str]  # the first says what a score is
    spectrum: Spectrum | None = None
    choice_of_k: ChoiceOfK | None = None

    @abstractmethod
    def score(self, rows: Floats) -> Floats:
        """Larger is stranger."""

    @abstractmethod
    def expected(self, rows: Floats) -> Floats:
        """For each row, the ordinary row that it is judged against."""

    @abstractmethod
    def coordinates(self, rows: Floats) -> Floats:
        """Each row's place in the fit: its latent factors, or the number of its cluster."""

    def factors(self, rows: Floats, names: list[str]) -> list[Factor]:
        """The leading components, with their patterns at `rows`."""
        return []

    def score_all(self, matrix: Matrix) -> Floats:
        return np.concatenate([self.score(matrix[block]) for block in matrix.blocks()])
