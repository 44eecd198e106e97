"""Agree on the study key, and send the keyed tokens of the party's IDs or match keys."""

from __future__ import annotations

import secrets
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc

from ppdm.client import study_key
from ppdm.client.entry.column_choice import select_columns
from ppdm.client.entry.match_tokens import MatchTokens
from ppdm.client.steps.context import START_AGAIN, Turn, protocol_with
from ppdm.common.basics import progress
from ppdm.common.basics.errors import StudyFailed
from ppdm.common.basics.names import folded
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Positions, Table
from ppdm.common.model.match_keys import match_keys
from ppdm.common.protocol.alignment import Entrance, matching_terms
from ppdm.common.protocol.id_forms import IdForm
from ppdm.common.protocol.notes import write_note
from ppdm.common.protocol.steps import COUNTS, has_upload
from ppdm.common.v1 import federation_pb2 as wire
from ppdm.readers.people.ids import normalised_ids


def take(turn: Turn) -> wire.StudyState | None:
    return _send_tokens(turn) if turn.state.sealed_key else _offer_key(turn)


def _offer_key(turn: Turn) -> wire.StudyState | None:
    state, record = turn.state, turn.workspace.record
    if not all(party.certificate for party in state.parties):
        return None
    # After a restore the same key must come back. After a party lost its own, it must not.
    if record.key_holders != study_key.holders_digest(state.parties) and not record.has_sent_data:
        _keep_key(turn, turn.submission.drawn_key or secrets.token_bytes(study_key.KEY_BYTES))
    key = turn.workspace.record.key
    sealed = study_key.seal(key.drawn, state.uid, state.parties, turn.server.home)
    return turn.server.offer_key(turn.study, key.id, sealed)


def _keep_key(turn: Turn, drawn: bytes) -> None:
    holders = study_key.holders_digest(turn.state.parties)
    turn.workspace.update(drawn_key=drawn.hex(), key_holders=holders)


def _entrance(turn: Turn, label: Categories | None) -> Entrance:
    record = turn.workspace.record
    entrance = Entrance(
        matching=matching_terms(record.config),
        id_form=None if record.config.match_on else IdForm.of(turn.workspace.ids()),
        match_keys=len(match_keys(record.config.match_on)),
        has_label_checks=label is not None,
        lists_unlabelled=label is not None and bool(label.missing.any()),
        can_score=record.protocol >= 2,  # Else the terms that it agreed to did not say so.
    )
    if record.config.batch:
        return entrance
    offered = select_columns(turn.workspace.dataset(np.arange(1)), record.options).features
    if offered:
        check = record.key.keystream(f"columns {sorted(map(folded, offered))}", 0, 8)
        entrance = entrance.replace(columns_check=check.hex())
    if not has_upload(record.config.kind, COUNTS):
        return entrance
    classes = 0 if label is None else int(np.count_nonzero(label.counts()))
    if classes and isinstance(record.config.label_bands, int):
        classes = record.config.label_bands
    return entrance.replace(columns=tuple(offered), classes=classes)


def _send_tokens(turn: Turn) -> wire.StudyState:
    progress.step("Hashing the IDs")
    workspace = turn.workspace
    drawn = study_key.unseal(turn.state.sealed_key, turn.state.uid, turn.server.home)
    if drawn != workspace.record.key.drawn:
        if workspace.record.has_sent_data:
            raise StudyFailed(f"The study key changed after data had left. {START_AGAIN}")
        _keep_key(turn, drawn)
    record, label = workspace.record, workspace.label()
    if isinstance(record.config.label_bands, int):  # The cuts wait for the matched people.
        label = workspace.label_as_read()
    people = Dataset(Table({}), id_name=record.table.id_name, ids=workspace.ids())
    ids = normalised_ids(people, record.config.id_matching)
    if record.config.match_on:  # Two parties' own IDs may be alike, and mean different people.
        ids = pc.binary_replace_slice(ids, 0, 0, f"{turn.party} ")
    tokens, order = record.key.sorted_tokens(ids)
    workspace.store_rows("token_order", order)

    def write(file: BinaryIO) -> None:
        file.write(tokens)
        if protocol_with(turn.state) >= 2:
            if label is not None:
                file.write(record.key.label_checks(tokens, label.take(order)))
                if label.missing.any():
                    file.write(np.packbits(label.missing[order]).tobytes())
            if record.config.match_on:
                _write_match_keys(file, turn, order, label)
            write_note(file, _entrance(turn, label))

    commit = wire.Commit(
        rows=len(order),
        holds_label=label is not None,
        key_id=record.key.id,
        key_check=record.key.check,
    )
    return turn.send(write, commit, sent="tokens")


def _write_match_keys(
    file: BinaryIO, turn: Turn, order: Positions, label: Categories | None
) -> None:
    key, classes = turn.workspace.record.key, None if label is None else label.take(order)
    for tokens in MatchTokens(key, turn.workspace.match_fields()).each_key(turn.party, order):
        file.write(tokens.astype("<u8").tobytes())
        if classes is not None:
            file.write(key.label_checks(tokens.astype("<u8").repeat(2).tobytes(), classes))
