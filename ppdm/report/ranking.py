"""The feature ranking, overall and by party."""

from dataclasses import dataclass

from ppdm.common.model.metrics import FeatureScore, Report


@dataclass(frozen=True)
class Contribution:
    party: str
    columns: int
    selected: int
    best: FeatureScore


@dataclass(frozen=True)
class Ranking:
    features: tuple[FeatureScore, ...]
    by_party: list[Contribution]
    selected: int
    scale: float
    """The score that fills a bar."""
    cut_after: int | None
    """How many features lie above the cut-off, where it is what parts kept from left out."""


def ranking_of(report: Report) -> Ranking:
    features, cutoff = report.features, report.selection.cutoff
    of_party: dict[str, list[FeatureScore]] = {}
    for feature in features:
        of_party.setdefault(feature.party, []).append(feature)
    selected = sum(feature.selected for feature in features)
    is_cut = cutoff is not None and all(feature.selected for feature in features[:selected])
    return Ranking(
        features=features,
        by_party=[
            Contribution(party, len(own), sum(feature.selected for feature in own), own[0])
            for party, own in of_party.items()
        ],
        selected=selected,
        scale=max(0.0, cutoff or 0.0, *(feature.score or 0.0 for feature in features)) or 1.0,
        cut_after=selected if is_cut else None,
    )
