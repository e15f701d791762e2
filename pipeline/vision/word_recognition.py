"""The recognition of one word in one frame."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from signscout.pipeline.box import Box
from signscout.pipeline.text import extract_alphanumeric, fold_text, is_code

# A recognition with this confidence is always reported, and never merged with a different high-confidence one.
HIGH_CONFIDENCE_THRESHOLD = 0.9
# Occlusion probabilities. From the first, a word is never high-confidence; from the second, it may be a fragment.
_TRUNCATED_THRESHOLD, _FRAGMENT_THRESHOLD = 0.6, 0.04


class WordRecognition(NamedTuple):
    printed: str
    normalized_text: str  # see pipeline.text
    box: Box
    confidence: float  # the probability that `normalized_text` is correct
    hypotheses: dict[str, float]  # the probability of each normalized text, before lexicon rescoring
    printed_forms: dict[str, str]  # the printed form of each hypothesis
    gaps: tuple[int, ...] = ()  # the indices in `alphanumeric_text` where a space may have been missed
    features: tuple[float, ...] = ()  # the inputs of the logistic model of `confidence`
    occlusion_probabilities: tuple[float, float] = (0.0, 0.0)  # of its start and of its end
    normalized_line_text: str = ""  # without spaces
    background_luma: float = 0.0  # sampled above and below the word

    @property
    def text(self) -> str:
        """The text in plain capitals, without standalone symbols such as the € of `25 €`."""
        return "".join(part for part in fold_text(self.printed).split() if extract_alphanumeric(part))

    @property
    def alphanumeric_text(self) -> str:
        return extract_alphanumeric(self.normalized_text)

    @property
    def is_code(self) -> bool:
        return is_code(self.normalized_text)

    @property
    def is_truncated(self) -> bool:
        return max(self.occlusion_probabilities) >= _TRUNCATED_THRESHOLD

    @property
    def may_be_truncated(self) -> tuple[bool, bool]:
        """One flag for its start, and one for its end."""
        start, end = self.occlusion_probabilities
        return start >= _FRAGMENT_THRESHOLD, end >= _FRAGMENT_THRESHOLD

    @property
    def is_high_confidence(self) -> bool:
        return self.confidence >= HIGH_CONFIDENCE_THRESHOLD and max(self.occlusion_probabilities) < _TRUNCATED_THRESHOLD

    def add_edge_occlusion(self, frame_size: tuple[int, int]) -> WordRecognition:
        """Return a copy with the occlusion by the frame's edge, which may cover the next character or the one after."""
        (edge_start, edge_end), (start, end) = self.box.find_edge_ends(frame_size), self.occlusion_probabilities
        word = self._replace(occlusion_probabilities=(max(start, edge_start), max(end, edge_end)))
        return word.allow_truncation(self.box.find_edge_ends(frame_size, 2))

    def allow_truncation(self, ends: tuple[bool, bool]) -> WordRecognition:
        """Return a copy that may be truncated at its start and its end, as the two flags in `ends` say."""
        start = max(self.occlusion_probabilities[0], _FRAGMENT_THRESHOLD * ends[0])
        end = max(self.occlusion_probabilities[1], _FRAGMENT_THRESHOLD * ends[1])
        return self._replace(occlusion_probabilities=(start, end))


def count_expected_characters(words: Iterable[WordRecognition]) -> float:
    """Return the character count of `words`, with each word weighted by its confidence."""
    return sum(len(word.normalized_text) * word.confidence for word in words)
