"""Who was lost in the matching, in words."""

from ppdm.common.basics.text import counted
from ppdm.common.model.metrics import Matching, Report
from ppdm.common.model.results import OutcomeRates
from ppdm.report.formatting import listed, percent, shortened


def matched_shares(report: Report) -> dict[str, float]:
    """Of each party that has a head count, the share that is in the study."""
    return {
        name: min(people_in_study(report, name) / party.people, 1.0)
        for name, party in report.parties.items()
        if party.people
    }


def people_in_study(report: Report, party: str) -> int:
    """Of a party's or a site's people, wherever they count."""
    matching = report.matching or Matching()
    for sites in matching.sites.values():
        if party in sites:
            return sites[party] + matching.at_earlier_site.get(party, 0)
    return report.rows.matched - matching.no_record.get(party, 0)


def parties_with_sites(report: Report) -> list[str]:
    """Such as "hospital (north and south)"."""
    sites = (report.matching or Matching()).sites
    named = {site: f"{party} ({listed(own)})" for party, own in sites.items() for site in own}
    return list(dict.fromkeys(named.get(name, name) for name in report.parties))


def studied_people(report: Report) -> str:
    people = counted(report.rows.matched, "person", "people")
    return f"a cohort among {people}" if report.settings.get("cohort") else people


def matching_sentences(report: Report) -> list[str]:
    if (matching := report.matching) is None:
        return []
    sentences = [
        f"{party} has no record of {counted(people, 'person', 'people')}, who stayed in the study. "
        'In its columns they are "no record", or missing in a column of numbers.'
        for party, people in matching.no_record.items()
        if people
    ]
    for party, sites in matching.sites.items():
        each = listed((f"{people:,} at {site}" for site, people in sites.items()), len(sites))
        twice = sum(matching.at_earlier_site.get(site, 0) for site in sites)
        sentences.append(
            f"The people of {party} are {each}. "
            + (
                f"Someone at two sites counts at the first alone, which set aside "
                f"{counted(twice, 'record')}."
                if twice
                else "Nobody was found at two sites."
            )
        )
    if matching.full_key is None or matching.weaker_keys is None:
        return sentences
    keys = (
        f"The full key matched {counted(matching.full_key, 'person', 'people')}, and weaker keys "
        f"{matching.weaker_keys:,}. A weaker key is likelier to link two different people."
    )
    if matching.left_apart:
        keys += (
            f" Left apart: {counted(matching.left_apart, 'pair')} of records with unlike given "
            "names that agree otherwise, as twins do."
        )
    return [keys, *sentences]


def rates_sentence(rates: OutcomeRates) -> str:
    return (
        f"'{shortened(rates.outcome, 40)}' is {percent(rates.matched)} of your matched people, and "
        f"{percent(rates.unmatched)} of your "
        f"{counted(rates.unmatched_people, 'unmatched person', 'unmatched people')}."
    )


def bias_warning(rates: OutcomeRates) -> str:
    return (
        f"The people lost in the matching differ. {rates_sentence(rates)} The study's rates and "
        "rules may not hold for people whom another party lacks."
    )
