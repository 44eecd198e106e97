"""Say why few people matched, or none, and what to try."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from ppdm.common.protocol.alignment import Entrance
from ppdm.common.protocol.id_forms import IdForm
from ppdm.server.store.study import Study

_AMEND = (
    "The operator can change the matching with `ppdm-server open STUDY.toml --amend`, and every "
    "party then submits again."
)


def no_overlap(study: Study, entrances: Mapping[str, Entrance]) -> str:
    """`entrances` are those of the parties that have nobody in common."""
    sentences = [
        f"There is no overlap between the parties' {'people' if study.config.match_on else 'IDs'}.",
        _same_columns(entrances),
        _explained(study, entrances, 0),
        "" if study.config.batch else _AMEND,
    ]
    return " ".join(filter(None, sentences))


def low_overlap(study: Study, entrances: Mapping[str, Entrance], matched: int) -> str:
    return f"The overlap is low. {_explained(study, entrances, matched)}"


def _same_columns(entrances: Mapping[str, Entrance]) -> str:
    by_columns = defaultdict(list)
    for party, entrance in entrances.items():
        by_columns[entrance.columns_check or party].append(party)
    alike = max(by_columns.values(), key=len)
    if len(alike) == 1:
        return ""
    return (
        f"{' and '.join(alike)} have the same columns. ppdm joins different columns about the same "
        "people, and does not stack tables of different people."
    )


def _explained(study: Study, entrances: Mapping[str, Entrance], matched: int) -> str:
    counts = ", ".join(f"{party} has {study.participants[party].people:,}" for party in entrances)
    if study.config.match_on:
        return (
            f"Of the people, {counts}, and {matched:,} are common to all. Check that each party's "
            f"columns hold the same things for {', '.join(study.config.match_on)}, and that "
            "--match and --date-format are right."
        )
    forms = {party: each.id_form for party, each in entrances.items() if each.id_form}
    return (
        f"Of the IDs, {counts}, and {matched:,} are common to all. The study has "
        f'id_matching = "{study.config.id_matching}". {_forms(forms, study.config.id_matching)}'
    )


def _forms(forms: Mapping[str, IdForm], id_matching: str) -> str:
    if len(forms) < 2:
        return (
            'Check that each party gave the same kind of ID; "number" ignores leading zeros, '
            '"casefold" letter case, and "digits" all but the digits.'
        )
    other_kind = "Check that each party gave the same kind of ID. Without one, use match_on."
    if len(distinct := set(forms.values())) == 1:
        return f"The IDs are alike in form: {distinct.pop()}. {other_kind}"
    described = "; ".join(f"{party}'s are {form}" for party, form in forms.items())
    better = _likely_matching(distinct)
    advice = other_kind if better in (None, id_matching) else f'Try id_matching = "{better}".'
    return f"The IDs differ in form: {described}. {advice}"


def _likely_matching(forms: Collection[IdForm]) -> str | None:
    traits = [set(form.traits) for form in forms]
    everywhere, anywhere = set.intersection(*traits), set.union(*traits)
    differing = anywhere - everywhere
    if "leading zeros" in differing and anywhere <= {"digits", "leading zeros"}:
        return "number"
    cases = {"capital letters", "small letters"}
    if differing and differing <= cases and all(own & cases for own in traits):
        return "casefold"
    return "digits" if differing and "digits" in everywhere else None
