"""A party's consent to publishing, which is logged like all else that leaves."""

from ppdm.client.governance.log import Entry, Ledger
from ppdm.client.governance.policy import Policy
from ppdm.client.transport.connection import Connection, config_of
from ppdm.common.v1 import federation_pb2 as wire


def allow_publishing(
    connection: Connection, state: wire.StudyState, policy: Policy
) -> wire.StudyState:
    policy.check_publishing()
    name = config_of(state).name
    Ledger(connection.home.path).add(
        Entry(study=name, study_uid=state.uid, sent="consent to publish")
    )
    return connection.allow_publishing(name)
