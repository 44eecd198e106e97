"""Answer the scorecard, the tables and the ratios from noisy counts. A private study ends here."""

from __future__ import annotations

from dataclasses import replace

from ppdm.common.basics.errors import StudyFailed
from ppdm.common.basics.names import qualified, quoted, unqualified
from ppdm.common.model.asking import Asking, PublicFacts, count
from ppdm.common.model.bands import Bands
from ppdm.common.model.queries import Band, Banding, Classes, Count
from ppdm.common.model.study_config import SCORECARD
from ppdm.mining.from_counts import registry
from ppdm.mining.from_counts.event import chosen_event, named_event
from ppdm.mining.from_counts.tabulation.scale import Scale
from ppdm.secure.accounting import FURTHER_DELTA, rho_of
from ppdm.server.steps.count_results import results_of_counts
from ppdm.server.steps.rounds import Questions, in_rounds
from ppdm.server.store.step_records import Counted, Offers
from ppdm.server.store.study import Study

_SHARE_BESIDE_SENSITIVE = 0.65
"""Of rho. The screening and the audit of a sensitive column need the rest."""
_CLASSES_SHARE, _LABEL_CUTS_SHARE, _COHORT_CLASSES_SHARE = 0.005, 0.02, 0.02


def _questions(study: Study) -> Questions:
    config, offers = study.config, Offers.of(study)
    if not config.has_noisy_answers:
        return
    rho = rho_of(config.epsilon) * (_SHARE_BESIDE_SENSITIVE if offers.sensitive else 1)
    facts, rho = yield from _public_facts(study, offers, rho)
    facts, rho, doubts = yield from _with_one_event(facts, rho)
    answers = yield from registry.answers(facts, rho)
    answers["warnings"] += doubts
    classes = facts.label.categories or ()
    event = classes[chosen_event(facts.config, facts.label)] if len(classes) == 2 else None
    Counted(classes=classes, answers=answers, event=event).store(study)
    if config.kind == "private":
        results_of_counts(study).save(study.results_file)


def _public_facts(study: Study, offers: Offers, rho: float) -> Asking[tuple[PublicFacts, float]]:
    """Agree on the label's classes. Gives the rho that is then left too."""
    config, kinds = study.config, offers.columns
    holder, cuts, left = config.party_of(study.label_holders[0]), None, rho
    if (time := config.time_at(holder)) and time not in kinds:
        raise StudyFailed(
            f"{holder} is the first party with the label, and does not offer {config.time!r} as "
            "the time. Nothing was spent. In a new study, list first the holder that has it."
        )
    by_party = offers.held_back(map(config.party_of, study.label_holders))
    held_back = frozenset(qualified(party, n) for party, names in by_party.items() for n in names)
    if SCORECARD in config.classifiers and (barred := held_back & set(config.predictors)):
        raise StudyFailed(
            f"predictors lists {quoted(sorted(barred))}, which its party keeps out of predictions. "
            "Nothing was spent. Open a new study without it."
        )
    holders = map(config.party_of, study.label_holders)
    held_back |= kinds.keys() - config.predictors_among(kinds, holders)
    if config.kind == "private" and isinstance(config.label_bands, int):
        of_label = Banding(
            party=holder,
            column=config.label,
            bands=config.label_bands,
            rho=rho * _LABEL_CUTS_SHARE,
            delta=FURTHER_DELTA / 8,
            is_shown=True,
        )
        [found] = yield [of_label]
        cuts, left = Scale.of(found).merged(config.label_bands).cuts.tolist(), left - of_label.rho
    classes = Classes(party=holder, rho=rho * _CLASSES_SHARE, cuts=cuts)
    [label] = yield [classes]
    if label.named < 2:
        raise StudyFailed(
            f"The label {config.label!r} has fewer than two classes, so nothing can be learned. "
            "No row was released. For a number, give label_bands cut points inside its range."
        )
    if config.cohort:  # The sizes are of everyone.
        label = label.replace(sizes=(), variance=0)
    bands = {
        name: Bands.listed(*unqualified(name), kinds[name], listed)
        for name, listed in config.bands.items()
        if name in kinds
    }
    facts = PublicFacts(
        config,
        study.matched_rows,
        kinds,
        label,
        bands,
        config.cohort_parties,
        held_back,
        offers.unlabelled,
    )
    return facts, left - classes.rho


def _with_one_event(facts: PublicFacts, rho: float) -> Asking[tuple[PublicFacts, float, list[str]]]:
    """Settle the rarer of two classes for all analyses. Gives the rho left, and any warning."""
    config, label = facts.config, facts.label
    has_event = config.classifiers or config.odds_ratios or config.time
    if not has_event or label.named != 2 or named_event(config, label) is not None:
        return facts, rho, []
    if not label.sizes:
        query = Count(digits=[Band.named(label)], rho=rho * _COHORT_CLASSES_SHARE)
        [found] = yield from count([query])
        label = label.replace(sizes=[*found.cells, 0, 0], variance=found.variance)
        rho -= query.rho
    place = chosen_event(config, label)
    event = str(place + 1) if isinstance(config.label_bands, int) else label.names[place]
    doubt = (
        f"Risks and ratios are of {label.names[place]!r}, but the noise leaves in doubt which "
        "class is the rarer, so another study may take the other. Set `event` in the study file."
    )
    is_in_doubt = (label.sizes[0] - label.sizes[1]) ** 2 <= 2**2 * 2 * label.variance
    return replace(facts, config=config.replace(event=event)), rho, [doubt] * is_in_doubt


HANDLER = in_rounds(_questions)
