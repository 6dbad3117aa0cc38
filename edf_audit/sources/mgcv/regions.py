"""The map of a saved Markov random field."""

from __future__ import annotations

import numpy as np

from edf_audit.bases.regions import check_region_count, from_neighbours
from edf_audit.model.spec.terms import Regions
from edf_audit.sources.containers.r.objects import RObject, damaged


def saved_regions(margin: RObject) -> Regions:
    """In the order of the smooth's columns. mgcv has already turned any polygons into neighbours."""
    names, given = margin["knots"].attribute("levels").texts(), margin["xt"]["penalty"]
    check_region_count(len(names))
    if given:
        labels = [each.texts() for each in given.attribute("dimnames").elements()]
        unordered = Regions(tuple(labels[-1] if labels and labels[-1] else names), given.array())
    else:
        lists = margin["xt"]["nb"]
        neighbours = [each.texts() or each.numbers().tolist() for each in lists.elements()]
        labels = [lists.attribute("names").texts() or names]
        if len(labels[0]) != len(neighbours):
            raise damaged("a map's neighbours do not match its regions")
        unordered = from_neighbours(labels[0], neighbours)
    position, penalty = {name: j for j, name in enumerate(unordered.names)}, unordered.penalty
    if (
        not names
        or set(names) != set(position)
        or penalty.shape != (len(names),) * 2
        or not np.isfinite(penalty).all()
    ):
        raise damaged("a map's penalty does not match its regions")
    order = [position[name] for name in names]
    return Regions(tuple(names), penalty[np.ix_(order, order)])
