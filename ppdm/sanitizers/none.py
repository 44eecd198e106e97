"""The table as it is, for comparison. It protects nothing."""

from typing import ClassVar

from numpy.random import Generator

from ppdm.common.data.dataset import Dataset
from ppdm.sanitizers.base import Perturbed, Sanitizer


class NoProtection(Sanitizer):
    states_likelihood: ClassVar[bool] = True
    draws_nothing: ClassVar[bool] = True

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        return Perturbed(dataset.features)

    @property
    def pools_rare_categories(self) -> bool:
        return False
