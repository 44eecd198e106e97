"""Say why few people matched, or none, and what to try."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, permutations
from typing import NoReturn

import numpy as np

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.basics.text import counted
from ppdm.common.model.study_config import StudyConfig
from ppdm.common.protocol.alignment import Entrance
from ppdm.common.protocol.id_forms import IdForm
from ppdm.server.steps.matching.matches import Matches
from ppdm.server.store.study import Study

_LOW_OVERLAP = 0.5
_FEW_SHARED, _MOST_SHARED = 0.02, 2 / 3
"""The share of a site's IDs at another site that is warned of, and that stops a study."""
_AMEND = (
    "The operator can change the matching with `ppdm-server open STUDY.toml --amend`, and every "
    "party then submits again."
)


def check_overlap(study: Study, entrances: Mapping[str, Entrance], matches: Matches) -> str:
    """Stop a study of nobody, or of a part that the IDs' form chose. The result is any warning."""
    config, people = study.config, {party: study.participants[party].people for party in entrances}

    def stop(*sentences: str) -> NoReturn:
        raise StudyFailed(" ".join(filter(None, [*sentences, "" if config.batch else _AMEND])))

    def warning(seats: Iterable[str], matched: int, possible: float) -> str:
        theirs = {seat: entrances[seat] for seat in seats}
        if not matched:
            what = "people" if config.match_on else "IDs"
            none = f"There is no overlap between the parties' {what}."
            stop(none, _same_columns(config, theirs), _explained(study, theirs, 0))
        is_low = matched < _LOW_OVERLAP * possible
        return f"The overlap is low. {_explained(study, theirs, matched)}" if is_low else ""

    def held(seats: Sequence[str]) -> int:
        return int(np.count_nonzero(matches.held_by(seats)))

    required = config.required_parties
    sizes = {party: sum(people[s] for s in config.seats_of(party)) for party in config.parties}
    # Sites that overlap have fewer people than their sum, so the largest speaks for them.
    least = {party: max(people[s] for s in config.seats_of(party)) for party in config.parties}
    warnings = [warning(config.seats_of(*required), len(matches), min(least[p] for p in required))]
    # It is no fault if an optional party, or a site, has none of the few who are to be scored.
    for party in () if config.batch else config.parties:
        seats, others = (
            config.seats_of(party),
            config.seats_of(*(p for p in required if p != party)),
        )
        if party not in required:
            warnings.append(
                warning((*others, *seats), held(seats), min(len(matches), least[party]))
            )
        for site in config.sites.get(party, ()):
            fair_share = held(seats) * people[site] / sizes[party]
            warnings.append(warning((*others, site), held([site]), fair_share))
        warnings += _between_sites(config, party, matches)
    forms = {seat: each.id_form for seat, each in entrances.items() if each.id_form}
    for bare, padded in permutations(forms, 2):
        if (
            config.id_matching != "number"
            and config.party_of(bare) != config.party_of(padded)
            and forms[bare].lacks_zeros_of(forms[padded])
        ):
            stop(
                f"{bare}'s IDs seem to have lost the leading zeros that {padded}'s have, as in a "
                f'spreadsheet. Under id_matching = "{config.id_matching}" those people would be '
                'left out. Export the IDs again as text, or use id_matching = "number".'
            )
    return " ".join(filter(None, warnings))


def _between_sites(config: StudyConfig, party: str, matches: Matches) -> Iterator[str]:
    """Sites that each number their own people would have different people taken for one."""
    for first, second in combinations(config.sites.get(party, ()), 2):
        ours, theirs = matches.held_by([first]), matches.held_by([second])
        both, fewer = int((ours & theirs).sum()), min(ours.sum(), theirs.sum())
        shared = f"The sites {first} and {second} share {counted(both, 'ID')}"
        remedy = "put the site's name before each of its IDs, as in north-17"
        if config.match_on or both <= _FEW_SHARED * fewer:
            continue
        if both > _MOST_SHARED * fewer:
            raise StudyFailed(
                f"{shared}, of {fewer:,} at the smaller. Each seems to number its own people, and "
                f"different people would be taken for one. Nothing was spent. In a new study, "
                f"{remedy}, or use match_on. If they are the same people, leave them in one file."
            )
        yield f"{shared}, and each is taken for one person. If they are different people, {remedy}."


def _same_columns(config: StudyConfig, entrances: Mapping[str, Entrance]) -> str:
    by_columns = defaultdict(list)
    for party, entrance in {config.party_of(s): each for s, each in entrances.items()}.items():
        by_columns[entrance.columns_check or party].append(party)
    alike = max(by_columns.values(), key=len)
    if len(alike) == 1:
        return ""
    return (
        f"{' and '.join(alike)} have the same columns. Parties hold different columns about the "
        "same people. To stack tables of different people, list them under [sites] in a private "
        "study."
    )


def _explained(study: Study, entrances: Mapping[str, Entrance], matched: int) -> str:
    counts = ", ".join(f"{party} has {study.participants[party].people:,}" for party in entrances)
    if study.config.match_on:
        return (
            f"Of the people, {counts}, and {matched:,} are common to all. Check that each party's "
            f"columns hold the same things for {', '.join(study.config.match_on)}, and that "
            "--match and --date-format are right."
        )
    forms = {p: form for p, each in entrances.items() if (form := each.id_form) and form.longest}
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
    if len(distinct := set(map(str, forms.values()))) == 1:
        return f"The IDs are alike in form: {distinct.pop()}. {other_kind}"
    described = "; ".join(f"{party}'s are {form}" for party, form in forms.items())
    better = _likely_matching(forms.values())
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
