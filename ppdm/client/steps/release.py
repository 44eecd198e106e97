"""Release all of the party's columns, held to its own limits."""

from ppdm.client.steps.due_step import DueStep
from ppdm.client.steps.releasing import send_release
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.sanitizers.protection import protect


def take(due: DueStep) -> wire.StudyState:
    return send_release(
        due, lambda dataset, limits, rng, cells: protect(dataset, limits, rng, earlier=cells)
    )
