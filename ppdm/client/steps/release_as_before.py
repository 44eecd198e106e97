"""Release new people for an earlier study's trees: its disguise, and at least its protection."""

from dataclasses import replace

from numpy.random import Generator

from ppdm.client.scoring.model_from import EarlierStudy
from ppdm.client.steps.context import Turn
from ppdm.client.steps.releasing import send_release
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.release import Release
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.sanitizers.protection import protect
from ppdm.sanitizers.registry import settings_of
from ppdm.sanitizers.tuning.reuse import CannotReuse, EarlierCells


def take(turn: Turn) -> wire.StudyState:
    record = turn.workspace.record

    def as_before(dataset: Dataset, rng: Generator, cells: EarlierCells | None) -> Release:
        earlier = EarlierStudy.find(turn.workspace.home, record.model_from_uid, record.config)
        assert earlier is not None
        dataset, sent = replace(dataset, reference_sample=earlier.some_rows()), earlier.sent
        protection = record.options.protection
        try:
            return protect(
                dataset,
                protection,
                rng,
                disguise=sent.disguise,
                at_least=settings_of(sent.metrics),
                earlier=cells,
            )
        except CannotReuse:
            raise
        except (InputError, PrivacyRefusal) as error:
            raise type(error)(
                f"{error} But with model_from the method and columns are fixed, and settings can "
                "only rise. A few people cannot hide among each other, so score a larger batch in "
                "a new study, or accept a higher --max-risk."
            ) from None

    return send_release(turn, as_before)
