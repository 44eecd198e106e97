"""The table as it is, for comparison. It protects nothing."""

from numpy.random import Generator

from ppdm.common.data.dataset import Dataset
from ppdm.sanitizers.base import Perturbed, Sanitizer


class NoProtection(Sanitizer):
    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        return Perturbed(dataset.features)

    @property
    def pools_rare_categories(self) -> bool:
        return False
