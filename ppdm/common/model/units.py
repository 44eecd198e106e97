"""Put a tree's conditions into real units, or hide them, one party's columns at a time."""

from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_DOWN, ROUND_UP, Context
from statistics import median

from ppdm.common.data.disguise import CategoryDisguise, Disguise
from ppdm.common.model.tree import Feature, Tree


def in_real_units(
    tree: Tree, party: str, disguise: Disguise, blended: tuple[str, ...] = ()
) -> Tree:
    """`blended` columns have no real units, so they show as percentiles."""

    def feature_of(feature: Feature) -> Feature:
        name = feature.column
        if name in blended:
            return feature.replace(units="hidden")
        if feature.kind == "category":
            return _with_real_names(feature, disguise.categories.get(name)).replace(units="real")
        units = disguise.numbers.get(name)
        if units and units.is_date:
            return feature.replace(units="real", kind="date")
        if units is None:
            return feature.replace(units="real")
        levels = units.levels
        return feature.replace(
            units="real",
            single_values=levels.single_values() if levels else (),
            scale=scale_of(levels.values if levels else (units.low, units.low + units.span)),
        )

    def threshold_of(feature: Feature, threshold: float) -> float | None:
        if feature.column in blended:
            return None
        units = disguise.numbers.get(feature.column)
        return units.real_threshold(threshold) if units else threshold

    return _converted(tree, party, feature_of, threshold_of)


def scale_of(typical: Sequence[float]) -> tuple[float, float] | None:
    """Sizes beyond which most of a cohort can only be in other units, from values low to high.

    Each is at least twice as far out as those, and further where the column has a long tail.
    One digit shows nobody's value.
    """
    sizes = [abs(float(value)) for value in typical]
    least, middle, most = min(sizes), median(sizes), max(sizes)
    if not 0 < most < 1e300:
        return None
    low = least * (least / middle) / 2 if min(typical) > 0 else 0
    high = 2 * most * (most / max(middle, most / 10))
    down, up = (Context(prec=1, rounding=way) for way in (ROUND_DOWN, ROUND_UP))
    return float(down.create_decimal(low)), float(up.create_decimal(high))


def with_hidden_units(tree: Tree, party: str, opaque: Mapping[str, Mapping[str, str]]) -> Tree:
    """`opaque` gives, by qualified column, the name to show for each released category."""

    def feature_of(feature: Feature) -> Feature:
        names = tuple((opaque[feature.name][code[0]],) for code in feature.categories)
        return feature.replace(units="hidden", categories=names)

    return _converted(tree, party, feature_of, lambda feature, threshold: None)


def without_units(tree: Tree, party: str) -> Tree:
    """For a party that has lost its disguise: percentiles, and categories as they were released."""
    return _converted(tree, party, lambda feature: feature.replace(units="hidden"), lambda *_: None)


def with_conditions_of(party: str, source: Tree, tree: Tree) -> Tree:
    """`tree`, with one party's conditions taken from another view of the same tree."""
    own = [feature.party == party for feature in source.features]
    features = zip(own, source.features, tree.features, strict=True)
    nodes = zip(source.nodes, tree.nodes, strict=True)
    return tree.replace(
        features=tuple(mine if is_own else theirs for is_own, mine, theirs in features),
        nodes=tuple(
            mine if mine.split and own[mine.split.feature] else theirs for mine, theirs in nodes
        ),
    )


def _converted(
    tree: Tree,
    party: str,
    feature_of: Callable[[Feature], Feature],
    threshold_of: Callable[[Feature, float], float | None],
) -> Tree:
    def applies(feature: Feature) -> bool:
        return feature.party == party and feature.units == "released"

    nodes = []
    for node in tree.nodes:
        split = node.split
        if split and split.threshold is not None and applies(tree.features[split.feature]):
            threshold = threshold_of(tree.features[split.feature], split.threshold)
            node = node.replace(split=split.replace(threshold=threshold))
        nodes.append(node)
    features = (feature_of(feature) if applies(feature) else feature for feature in tree.features)
    return tree.replace(features=tuple(features), nodes=tuple(nodes))


def _with_real_names(feature: Feature, disguise: CategoryDisguise | None) -> Feature:
    if disguise is None:
        return feature
    members = disguise.members()
    codes = ["".join(names) for names in feature.categories]
    if disguise.pooled not in codes:
        # A disguise that pools nothing also holds the rare names, which must not be shown.
        others = sorted(name for name, code in disguise.codes.items() if code not in codes)
        return feature.replace(
            categories=tuple(members.get(code, ()) for code in codes),
            other_categories=None if disguise.pooled is None else tuple(others),
        )
    # Every name that is not listed counts as rare, so the common ones must all be listed.
    codes += sorted(members.keys() - set(codes), key=members.__getitem__)
    categories = tuple(members.get(code, ()) for code in codes)
    return feature.replace(
        categories=categories, pooled=codes.index(disguise.pooled), other_categories=()
    )
