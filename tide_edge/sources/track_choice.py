"""Chooses the sound and the subtitles that hold what is said. docs/sound.md gives the rules."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass

from av.container import InputContainer

from tide_edge.sources.labels import Label, named, sound_labels, subtitle_labels
from tide_edge.sources.sound import RATE, is_silent
from tide_edge.sources.subtitles import Cue
from tide_edge.sources.track_sample import Sample
from tide_edge.support.cached_property import cached_property
from tide_edge.units import Floats

_LEAST_SPEECH = 0.5  # seconds in a sample
_SPARSE, _ENOUGH_TO_TELL = 1 / 3, 2.0  # a share of the speech, and the seconds of it
_READING_SPEED = 15.0  # characters a second
_MOSTLY = 0.8


@dataclass(frozen=True)
class Wishes:
    """What the user asked for. A track is named by its number, its language or its title."""

    sound: bool = True
    words: bool = True
    audio_track: int | str | None = None
    subtitle_track: int | str | None = None
    picture: bool = True
    is_dubbed: bool = False  # the sound comes from another file


@dataclass(frozen=True)
class Listening:
    """What the session knows of speech. `speech_in` gives the seconds of it in some sound."""

    language: str | None = None
    speech_in: Callable[[Floats], float] = lambda _: 0.0


class Chooser:
    """`sample` is called at most once, and only if the labels leave a doubt."""

    def __init__(
        self,
        container: InputContainer,
        name: str,
        wishes: Wishes,
        listening: Listening,
        sample: Callable[[], Sample],
    ) -> None:
        self.notes: list[str] = []  # for the user, on each choice that was made
        self._name, self._wishes, self._language = name, wishes, listening.language
        self._sounds, self._subtitles = sound_labels(container), subtitle_labels(container)
        self._sample = sampled = functools.cache(sample)
        self._samples = samples = functools.cache(lambda label: sampled().sound(label.index))
        self._speech = functools.cache(lambda label: listening.speech_in(samples(label)))

    def sound(self) -> Label | None:
        if not self._sounds:
            return None
        chosen = self._spoken
        if len(self._sounds) > 1:
            self._note(f"took sound track {chosen} of {len(self._sounds)}", "--audio-track")
        elif chosen.is_not_in(self._language):
            self.notes.append(f"the only sound of {self._name} is marked as {chosen.language}")
        return chosen

    def words(self) -> tuple[Label | None, bool]:
        """Return the subtitles, and whether they hold enough to stand in for the sound."""
        if (wanted := self._wishes.subtitle_track) is not None:
            return named(wanted, self._subtitles, "subtitle", self._name), True
        ranked = sorted(self._subtitles, key=self._subtitle_rank)
        faults = {label: self._fault(label) for label in ranked}
        if not (usable := [label for label in ranked if not faults[label]]):
            for label in ranked[:1]:
                self._note(f"left out subtitle track {label}, {faults[label]}", "--subtitle-track")
            return None, False
        chosen = next((label for label in usable if not self._is_sparse(label, usable)), None)
        if chosen is None:
            took = (
                f"subtitle track {usable[0]} holds little of the speech, so the sound is used too"
            )
            self._note(took, "--subtitle-track")
        elif len(ranked) > 1:
            self._note(f"took subtitle track {chosen} of {len(ranked)}", "--subtitle-track")
        return chosen or usable[0], chosen is not None

    @cached_property
    def _spoken(self) -> Label:
        """Precondition: there is a track of sound."""
        if (wanted := self._wishes.audio_track) is not None:
            return named(wanted, self._sounds, "sound", self._name)
        if len(self._sounds) == 1:
            return self._sounds[0]
        language = self._language
        ranked = sorted(self._sounds, key=lambda one: (one.is_aside, not one.is_in(language)))
        for group in ([one for one in ranked if not one.is_not_in(language)], ranked):
            speaking = (one for one in group if self._speech(one) >= _LEAST_SPEECH)
            audible = (one for one in group if not is_silent(self._samples(one)))
            if chosen := next(speaking, None) or next(audible, None):
                return chosen
        return min(ranked, key=lambda one: one.is_not_in(language))

    def _subtitle_rank(self, label: Label) -> tuple[bool, ...]:
        spoken = self._spoken.language if self._sounds and len(self._subtitles) > 1 else None
        is_other = label.is_not_in(self._language)
        return (
            is_other,
            not label.is_in(self._language),
            not label.is_default,
            not label.is_in(spoken),
        )

    def _fault(self, label: Label) -> str | None:
        if label.is_aside:
            return "which is marked as not being all that is said"
        language = self._language
        if label.is_not_in(language) and self._sounds and not self._spoken.is_not_in(language):
            return f"which is not in {language}"
        cues = self._sample().cues(label.index)
        if cues and sum(map(_is_data, cues)) >= _MOSTLY * len(cues):
            return "which holds figures and not speech"
        return None

    def _is_sparse(self, label: Label, rivals: list[Label]) -> bool:
        """Whether it holds only a few lines, as a forced track that is not marked does."""
        if not self._sample().is_spread:
            return False
        least = max(_ENOUGH_TO_TELL, self._covered(label) / _SPARSE)
        if any(self._covered(rival) > least for rival in rivals):
            return True
        if not self._sounds or len(self._samples(self._spoken)) <= least * RATE:
            return False
        return self._speech(self._spoken) > least

    def _covered(self, label: Label) -> float:
        cues = self._sample().cues(label.index)
        return sum(max(cue.t1 - cue.t0, len(cue.text) / _READING_SPEED) for cue in cues)

    def _note(self, what: str, flag: str) -> None:
        self.notes.append(f"{what}; {flag} chooses")


def _is_data(cue: Cue) -> bool:
    """Drones and dash cameras write their position and exposure as subtitles."""
    numbers = len(re.findall(r"\d+(?:[.,]\d+)?", cue.text))
    return numbers >= 2 and 2 * numbers >= len(re.findall(r"[^\W\d]{3,}|[\u3040-\ud7af]", cue.text))
