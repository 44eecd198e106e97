"""A party in a notebook: what ppdm-client does, with DataFrames in and out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ppdm.api.outcomes import StudyOutcome
from ppdm.api.party_options import party_options
from ppdm.client.governance.held_back import lone_column_notice
from ppdm.client.governance.output_folders import check_folder
from ppdm.client.results.outputs import fetch_outputs
from ppdm.client.scoring.batch import score_batch
from ppdm.client.store.home import ClientHome, home_folder
from ppdm.client.study import take_part
from ppdm.client.submission import CountsRequest, ScoringRequest, Submission
from ppdm.client.transport import joining
from ppdm.client.transport.connection import Connection
from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError, PrivacyRefusal
from ppdm.common.basics.locations import Location, locate
from ppdm.common.basics.names import unknown
from ppdm.common.data.dataset import Dataset
from ppdm.common.model.options import PartyOptions, ReaderOptions
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.invitation import Invitation
from ppdm.report.notebook import NotebookPreview
from ppdm.report.preview import Preview

Place = str | os.PathLike[str]
Approve = bool | Callable[[Any], bool]


class Client:
    """One party of a federation. `home` is its folder, as `ppdm-client --home` takes it."""

    def __init__(self, home: Place | None = None) -> None:
        self._home = ClientHome(home_folder(home))

    @classmethod
    def join(cls, invitation: str, home: Place | None = None, *, proxy: str | None = None) -> Self:
        """Make a private key in `home`, and enrol with the aggregator."""
        return cls(joining.join(home_folder(home), Invitation.decode(invitation), proxy).path)

    def submit(
        self,
        study: str,
        table: pd.DataFrame | Place,
        *,
        approve: Approve = False,
        wait: bool = True,
        allow_repeat_release: bool = False,
        out: Place | None = None,
        **options: Any,
    ) -> StudyOutcome:
        """Go through a whole study. Call it again to resume, or to get the results again.

        `approve` is True, or a function that is given the release's preview and returns a bool.
        Keyed hashes of the IDs leave before it is called, as the preview is of the matched people.
        In a study with tables or odds ratios it is first given that request, with its `bands`.
        `options` are the party and reader options with underscores, and the method's settings.
        With `out`, the output folder is written too.
        """
        chosen, approver = party_options(options, "submit"), _Approval(approve)
        submission = Submission(study, _source(table), chosen, wait, allow_repeat_release)
        folder = None if out is None else Path(out).expanduser()
        if folder:
            check_folder(self._home.path, study, folder)
        with self._connected() as connection:
            state = take_part(connection, submission, approver)
            results, predictions = fetch_outputs(connection, state, folder)
        return StudyOutcome(results, results.models, predictions, self._home.party)

    def score(
        self,
        study: str,
        table: pd.DataFrame | Place,
        *,
        batch: str,
        id: str | None = None,
        approve: Approve = False,
        wait: bool = True,
        out: Place | None = None,
        by: str | None = None,
        **reader: Any,
    ) -> pd.DataFrame | None:
        """Apply a finished study's models to true values. Every party gives the same `batch`.

        A label holder gets what predictions.csv would hold, and any other party None. `approve`
        is True, or a function that is given the request, with its `purpose` and `people`, before
        anything leaves. With `out`, the files are written too, with any validation `by` a column.
        """
        for keyword in reader.keys() - ReaderOptions.model_fields.keys():
            raise unknown("reader option", keyword, ReaderOptions.model_fields)
        options = party_options(reader if id is None else {"id": id, **reader}, "score")
        submission, approver = Submission(study, _source(table), options, wait), _Approval(approve)
        if folder := None if out is None else Path(out).expanduser():
            check_folder(self._home.path, study, folder)
        with self._connected() as connection:
            result = score_batch(connection, submission, batch, approver, folder, by)
        for line in result.remarks:
            progress.warn(line)
        return result.predictions

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        with Connection(self._home) as connection:
            connection.renew_if_due()
            yield connection

    def __repr__(self) -> str:
        return f"<Client {self._home.party} at {self._home.membership.destination.host}>"


class _Approval:
    def __init__(self, approve: Approve) -> None:
        if approve is False:
            raise PrivacyRefusal(
                "Nothing was sent, as it was not approved. Give approve=True, or a function that "
                "is shown what would leave."
            )
        if approve is not True and not callable(approve):
            raise InputError("approve takes True, or a function that returns a bool.")
        self._approve = approve
        self.manner = "beforehand, with approve=True" if approve is True else "by a Python function"

    def approve_study(
        self, config: StudyConfig, dataset: Dataset, options: PartyOptions, *, has_secret: bool
    ) -> None:
        pass

    def approve_counts(self, request: CountsRequest) -> None:
        self._ask(request)

    def approve_release(self, preview: Preview, options: PartyOptions) -> None:
        self._ask(NotebookPreview(**dict(preview)))

    def approve_scoring(self, request: ScoringRequest) -> None:
        if request.lone_columns:
            self.warn(lone_column_notice(request.lone_columns))
        self._ask(request)

    def tell(self, news: str) -> None:
        progress.step(news)

    def warn(self, warning: str) -> None:
        progress.warn(warning)

    def _ask(self, shown: Preview | CountsRequest | ScoringRequest) -> None:
        answer = self._approve(shown) if callable(self._approve) else True
        # Or the text "no", as input() returns it, would count as a yes.
        if not pd.api.types.is_bool(answer):
            raise InputError("approve's function did not return a bool, so it was not sent.")
        if not answer:
            raise PrivacyRefusal("It was not approved, so it was not sent. Call again to go on.")


def _source(table: pd.DataFrame | Place) -> pd.DataFrame | Location:
    if isinstance(table, pd.DataFrame):
        return table
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"Give a DataFrame or the path of a file, not a {type(table).__name__}.")
    return locate(table)
