"""Send masked information densities, for each strength and each set of the best columns."""

from __future__ import annotations

from itertools import accumulate, count
from typing import BinaryIO

from ppdm.client.steps.context import Turn
from ppdm.client.steps.masked_scores import counts_label, draws_for, masked_scores
from ppdm.client.store.workspace import Calibrated
from ppdm.common.basics import progress
from ppdm.common.basics.threads import one_blas_thread
from ppdm.common.protocol.calibration import CalibrationPlan, drawn_people
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.sanitizers.bound.population import Population
from ppdm.sanitizers.protection import check_measurable
from ppdm.sanitizers.registry import sanitizer_for
from ppdm.sanitizers.tuning.ladder import check_bounded, nested_densities


def take(turn: Turn) -> wire.StudyState:
    progress.step("Calibrating the noise with the other parties")
    workspace, rows = turn.workspace, turn.matched_rows()
    plan, digest = turn.request(wire.DOWNLOAD_KIND_CALIBRATION_PLAN, CalibrationPlan)
    turn.accept(digest)

    @one_blas_thread
    def write(file: BinaryIO) -> None:
        options = workspace.record.options
        check_bounded(options.method, options.settings)
        sanitizer = sanitizer_for(options.method, options.settings)
        dataset = workspace.offered(rows, plan.columns)
        # A column that the party no longer offers adds nothing, and cannot leave later.
        offered = [name for name in plan.columns if name in dataset.features]
        counted = list(accumulate((name in offered for name in plan.columns), initial=0))
        sizes = [counted[size] for size in plan.sizes]
        dataset = dataset.releasing_only(offered)
        check_measurable(dataset)
        people, rng, queries = drawn_people(len(rows)), draws_for(turn), count()
        population = Population(dataset)
        for strength in plan.strengths:
            for densities in nested_densities(
                population,
                sizes,
                sanitizer,
                strength,
                people,
                rng,
                counts_label=counts_label(turn),
                ceiling=workspace.record.config.max_joint_risk,
            ):
                file.write(masked_scores(turn, next(queries), densities, plan.grid))
        kinds = {name: column.kind for name, column in dataset.features.items()}
        calibrated = Calibrated(
            method=options.method,
            settings=options.settings,
            kinds=kinds,
            sensitive=dataset.protected,
        )
        workspace.update(calibrated=calibrated)

    commit = wire.Commit(rows=len(rows))
    return turn.send(write, commit, is_masked=True, sent="masked scores", columns=plan.columns)
