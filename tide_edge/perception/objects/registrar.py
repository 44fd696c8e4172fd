"""Decides which targets are objects, and gives those an id, a class and a vector."""

from collections.abc import Callable, Sequence

import numpy as np

from tide_edge.perception.objects import boxes
from tide_edge.perception.objects.classes import COMMON, KINDS, PARKING
from tide_edge.perception.objects.classifier import Classifier
from tide_edge.perception.objects.targets import Target
from tide_edge.units import Floats, Pixels

_SURE, _CERTAIN, _BEYOND_DOUBT = 0.9, 0.97, 0.995  # scores
_LIKELY = 0.6  # the chance of its kind, once the index has had its say
_SMALL = 24.0  # the extent of a box
_ON_ANOTHER = 0.3  # of a box
_MOST_TRIALS = 3  # by the index


class Registrar:
    """Without the index model there is no `classifier`, and `vector_of` gives None."""

    def __init__(
        self,
        labels: Sequence[str],
        classifier: Classifier | None,
        vector_of: Callable[[Pixels], Floats | None],
    ) -> None:
        self.next_id = 1
        self._labels, self._classifier, self._vector_of = labels, classifier, vector_of
        self._kinds = np.array([KINDS.get(label, "") for label in labels])

    def admit(self, target: Target, objects: Sequence[Target], *, can_wait: bool) -> bool:
        """Make a target an object if it is sure. It `can_wait` if the next shot comes soon."""
        if not self._is_sure(target, objects, can_wait=can_wait):
            return False
        chances = votes = target.votes / target.votes.sum()
        is_plain = self._labels[votes.argmax()] in COMMON and target.score >= _CERTAIN
        if self._classifier and not (is_plain and votes[self._kinds == target.kind].sum() >= _SURE):
            if not target.needs_vector or target.trials >= _MOST_TRIALS:
                return False
            target.trials += 1
            if (vector := self.index(target)) is not None and target.crop:
                chances = self._classifier.weighed(votes, vector, target.crop.extent)
                target.opinion = chances
        target.kind = str(self._kinds[chances.argmax()]) or None
        if target.kind is None or chances[self._kinds == target.kind].sum() < _LIKELY:
            return False
        target.id, self.next_id = self.next_id, self.next_id + 1
        self.label(target)
        return True

    def label(self, target: Target) -> None:
        """An object's class may change, but only within its kind."""
        chances = target.votes / target.votes.sum()
        chances = chances if target.opinion is None else chances + 2 * target.opinion
        if (own := chances * (self._kinds == target.kind)).any():
            target.label = self._labels[own.argmax()]

    def index(self, target: Target) -> Floats | None:
        """Give its best crop a vector."""
        assert target.crop
        target.crop.vector, target.indexed = self._vector_of(target.crop.pixels), target.crop
        return target.crop.vector

    def _is_sure(self, target: Target, objects: Sequence[Target], *, can_wait: bool) -> bool:
        """Most false detections are small, stay where they are, or lie on another object."""
        people = boxes.stacked(one.box for one in objects if one.kind == "person")
        if target.kind == "animal" and (boxes.overlap(target.box, people) > _ON_ANOTHER).any():
            return False  # as someone on all fours is taken for a dog
        alike = boxes.stacked(one.box for one in objects if one.kind == target.kind)
        is_apart = not (boxes.share_inside(target.box, alike) > _ON_ANOTHER).any()
        if target.has_stirred:
            least = 1 + (target.score < _CERTAIN) + (not is_apart)
            return target.score >= (_SURE if is_apart else _CERTAIN) and target.hits >= least
        is_small = boxes.extent(target.box) < _SMALL and target.kind != "vehicle"
        is_parked = target.is_surveyed and self._labels[int(target.votes.argmax())] in PARKING
        if target.score < (_BEYOND_DOUBT if is_small else _SURE if is_parked else _CERTAIN):
            return False
        is_once_enough = is_apart and (target.is_surveyed or not can_wait)
        return is_once_enough or target.hits > 1 or target.is_still
