"""The table as it is, for comparison. It protects nothing."""

from typing import ClassVar

from numpy.random import Generator

from ppdm.common.data.dataset import Dataset
from ppdm.sanitizers.base import Perturbed, Sanitizer


class NoProtection(Sanitizer):
    states_likelihood: ClassVar[bool] = True
    draws_nothing: ClassVar[bool] = True
    may_change_nothing: ClassVar[bool] = True
    unsafe_to_publish: ClassVar[str | None] = "leaves every row as it is"

    def perturb(self, dataset: Dataset, rng: Generator) -> Perturbed:
        return Perturbed(dataset.features)

    @property
    def pools_rare_categories(self) -> bool:
        return False
