"""Decodes a line's CTC output into words: segmentation, lexicon rescoring and confidence calibration."""

from __future__ import annotations

import math
import re
from typing import Iterator, NamedTuple, Sequence

from signscout.pipeline.box import Box
from signscout.pipeline.text import extract_alphanumeric, is_code, is_right_to_left, normalize_text, reorder_bidi
from signscout.pipeline.vision import ctc
from signscout.pipeline.vision.frame_result import Detection
from signscout.pipeline.vision.lexicon import Lexicon
from signscout.pipeline.vision.word_recognition import HIGH_CONFIDENCE_THRESHOLD, WordRecognition

UNKNOWN = "\ufffd"  # a recognizer's symbol for a character of an unsupported script
_HOMOGLYPHS, _HOMOGLYPH_WEIGHT = frozenset("ABCEHIKMNOPTXYZaceopxy.,!"), 0.05  # also Cyrillic or Greek
_NUMBER_RUN = re.compile(rf"[^{UNKNOWN}]*\d[^{UNKNOWN}]?\d[^{UNKNOWN}]*")  # with at least two digits
_FIRST_CJK = "\u2e80"
_SPACE_DISCOUNT = 0.7  # a false space gives two wrong words, and a missed space only one
_MIN_SPACE_PROBABILITY = 0.03  # above this, a word boundary between two characters is considered
_KNOWN_WORD_ODDS = 12.0  # multiplies a space's odds if it separates two known words; divides if it splits one
_OCCLUSION_COLUMNS = 5  # an occluder this close to a word's end may cover its next character
_MIN_CONFIDENCE = 0.005  # a word below this is not tracked
# If any attempt gives another text this posterior, the word is not high-confidence, whatever the others give.
DISAGREEMENT_THRESHOLD, MAX_AMBIGUOUS_CONFIDENCE = 0.5, 0.85


class WordCandidates(NamedTuple):
    """One word's hypotheses from the recognizer alone, before lexicon rescoring."""

    printed: dict[str, float]  # the probability of each hypothesis
    box: Box
    gaps: tuple[int, ...]  # see WordRecognition
    beside_digits: bool  # its line has digits, so a short word may be part of a code
    occlusion_probabilities: tuple[float, float] = (0.0, 0.0)  # see WordRecognition
    span_px: tuple[float, float] = (-math.inf, math.inf)  # its columns, as offsets from the line's centre
    votes: tuple[dict[str, float], ...] = ()  # if `printed` is pooled: the hypotheses of each attempt

    @property
    def best_text(self) -> str:
        return max(self.printed, key=self.printed.__getitem__, default="")


def segment_words(columns: ctc.Columns, extent: Box, line: Detection, lexicon: Lexicon) -> list[WordCandidates]:
    """Split `columns` into words and return the hypotheses of each. `extent` is the frame area that they cover."""
    path = ctc.decode_best_path(columns)
    if not path:
        return []
    spaces = [0.0] + [max(columns.space_probabilities[left.start : right.end]) for left, right in zip(path, path[1:])]
    starts = _find_word_starts(path, spaces, lexicon)
    script_borders = set(_find_script_borders(path)) - set(starts)
    starts = sorted({*starts, *script_borders})
    borders = [0, *((path[start - 1].end + path[start].start) // 2 for start in starts[1:]), len(columns.probabilities)]
    words, has_digits = [], any(character.text.isdigit() for character in path)
    for start, end, left, right in zip(starts, [*starts[1:], len(path)], borders, borders[1:]):
        first, last = path[start], path[end - 1]
        # CTC emits a character as a spike near its centre.
        half_pitch = min(3.0, (last.start - first.start) / (2 * (end - start - 1))) if end - start > 1 else 1.5
        gap_indices = (index for index in range(start + 1, end) if spaces[index] > _MIN_SPACE_PROBABILITY)
        gaps = tuple(len(_join_alphanumeric(path[start:index])) for index in gap_indices)
        fractions = (first.start + 0.5 - half_pitch) / borders[-1], (last.end - 0.5 + half_pitch) / borders[-1]
        box = extent.slice_arc(*fractions, line.curvature)._replace(height=line.box.height)
        before = columns.occlusion_probabilities[max(left, first.start - _OCCLUSION_COLUMNS) : first.end]
        after = columns.occlusion_probabilities[last.start : right]
        # The unknown-script symbol stands for a whole word, and may include the adjoining Latin characters.
        occlusion = max(*before, start in script_borders), max(*after[: _OCCLUSION_COLUMNS + 1], end in script_borders)
        span_px = (left / borders[-1] - 0.5) * extent.width, (right / borders[-1] - 0.5) * extent.width
        hypotheses = ctc.decode_beam_search(columns, left, right)
        if any(is_right_to_left(character.text) for character in path[start:end]):
            hypotheses = {"".join(reorder_bidi(text, str)): probability for text, probability in hypotheses.items()}
        words.append(WordCandidates(hypotheses, box, gaps, has_digits, occlusion, span_px))
    has_unknown = any(character.text == UNKNOWN for character in path)
    return [_discount_homoglyphs(word) for word in words] if has_unknown else words


def _find_script_borders(path: list[ctc.Character]) -> Iterator[int]:
    """Yield each index in `path` where an unsupported script meets a number, since some scripts set no spaces."""
    text = "".join(character.text[0] for character in path)
    for match in _NUMBER_RUN.finditer(text) if UNKNOWN in text else ():
        yield from (index for index in match.span() if 0 < index < len(text))


def measure_foreign_probability(words: Sequence[WordCandidates]) -> float:
    """Return the highest probability that any of `words` has of being in an unsupported script."""
    return max((sum(word.printed[text] for text in word.printed if UNKNOWN in text) for word in words), default=0.0)


def _discount_homoglyphs(word: WordCandidates) -> WordCandidates:
    """Return `word` with all-homoglyph hypotheses, such as НЕ, discounted: beside another script they are foreign."""
    probabilities = {
        text: probability * (_HOMOGLYPH_WEIGHT if _HOMOGLYPHS.issuperset(text) else 1)
        for text, probability in word.printed.items()
    }
    return word._replace(printed=probabilities)


def decode_words(
    words: Sequence[WordCandidates], box_score: float, lexicon: Lexicon, calibration: Sequence[float]
) -> list[WordRecognition]:
    """Return a recognition for each of `words` that is in a supported script and reaches `_MIN_CONFIDENCE`."""
    recognitions: list[WordRecognition] = []
    symbols = ""  # standalone, such as € or &: attached to the previous word, or else to the next
    for word in words:
        best = word.best_text
        if UNKNOWN in best:
            continue
        if not normalize_text(best):
            symbol = best if word.printed.get(best, 0) >= HIGH_CONFIDENCE_THRESHOLD else ""
            if symbol and recognitions:
                recognitions[-1] = recognitions[-1]._replace(printed=f"{recognitions[-1].printed} {symbol}")
            elif symbol:
                symbols += f"{symbol} "
            continue
        recognition = _select_hypothesis(word, box_score, lexicon)
        confidence = min(recognition.confidence, evaluate_logistic(calibration, recognition.features))
        if confidence >= _MIN_CONFIDENCE:
            recognitions.append(recognition._replace(printed=symbols + recognition.printed, confidence=confidence))
            symbols = ""
    return recognitions


def _select_hypothesis(word: WordCandidates, box_score: float, lexicon: Lexicon) -> WordRecognition:
    """Return the most probable hypothesis of `word` after rescoring by `lexicon`, with its features.

    Its confidence is only an upper bound, which is lower if the attempts disagree.
    """
    hypotheses: dict[str, float] = {}
    printed: dict[str, str] = {}
    for string in sorted(word.printed, key=word.printed.__getitem__, reverse=True):
        if UNKNOWN not in string and (text := normalize_text(string)):
            hypotheses[text] = hypotheses.get(text, 0.0) + word.printed[string]
            printed.setdefault(text, string)
    as_code = lexicon.is_code(hypotheses, word.beside_digits)
    priors = {text: lexicon.compute_prior(text, printed[text], as_code) for text in hypotheses}
    scores = {text: hypotheses[text] * priors[text] for text in hypotheses}
    best = max(scores, key=scores.__getitem__)
    posterior = scores[best] / (sum(scores.values()) + max(0.0, 1 - sum(hypotheses.values())))
    # False positives decode to short words with low detection scores. The lexicon can give noise a high posterior, so
    # the recognizer's own log probability per character is a feature too.
    inverse_length = 1 / (len(best) if best < _FIRST_CJK else 3 * len(best))  # an ideograph counts as three characters
    mean_log, may_split = math.log(hypotheses[best] + 1e-3) * inverse_length, bool(word.gaps) and not as_code
    text_logit, box_logit = compute_logit(posterior), compute_logit(box_score)
    features = [
        1.0,
        text_logit,
        inverse_length,
        box_logit * inverse_length**0.5,
        may_split,
        mean_log,
        as_code,
        box_logit,
    ]
    supports, disagreement = _measure_agreement(best, word.votes, priors)
    if supports:
        features += [compute_logit(max(supports)), compute_logit(supports[-1]), disagreement]
    limit = MAX_AMBIGUOUS_CONFIDENCE if disagreement > DISAGREEMENT_THRESHOLD else 1.0
    return WordRecognition(
        printed[best],
        best,
        word.box,
        limit,
        hypotheses,
        printed,
        word.gaps,
        tuple(features),
        word.occlusion_probabilities,
    )


def _measure_agreement(
    best: str, votes: Sequence[dict[str, float]], priors: dict[str, float]
) -> tuple[list[float], float]:
    """Return each vote's posterior for the normalized text `best`, and the highest that any has for another text."""
    supports, disagreement = [], 0.0
    for vote in votes:
        scores: dict[str, float] = {}
        for string, probability in vote.items():
            text = normalize_text(string)
            scores[text] = scores.get(text, 0.0) + probability * priors.get(text, 1.0)
        total = sum(scores.values()) + max(0.0, 1 - sum(vote.values()))
        supports.append(scores.pop(best, 0.0) / total)
        disagreement = max([disagreement, *(score / total for text, score in scores.items() if text)])
    return supports, disagreement


def evaluate_logistic(weights: Sequence[float], features: Sequence[float]) -> float:
    """Return the sigmoid of the dot product of `weights` and `features`. Features without a weight are ignored."""
    return 1 / (1 + math.exp(-sum(weight * feature for weight, feature in zip(weights, features))))


def compute_logit(probability: float) -> float:
    return math.log((probability + 1e-3) / (1 - min(1.0, probability) + 1e-3))


def _find_word_starts(path: list[ctc.Character], spaces: list[float], lexicon: Lexicon) -> list[int]:
    """Return each word's start index in `path`. `spaces[i]` is the probability of a space before `path[i]`."""
    ends = [index for index, space in enumerate(spaces) if _SPACE_DISCOUNT * space > 1 - space] + [len(path)]
    starts = [0]
    for index in (index for index, space in enumerate(spaces) if space > _MIN_SPACE_PROBABILITY):
        end = next(end for end in ends if end > index)
        left, right = _join_alphanumeric(path[starts[-1] : index]), _join_alphanumeric(path[index:end])
        are_known = all(lexicon.is_known_word(part) or part.isdigit() for part in (left, right))
        separates_words = are_known and not (left + right).isdigit()
        splits_word = not is_code(left + right) and lexicon.is_known_word(left + right)
        if _SPACE_DISCOUNT * _KNOWN_WORD_ODDS ** (separates_words - splits_word) * spaces[index] > 1 - spaces[index]:
            starts.append(index)
    return starts


def _join_alphanumeric(characters: list[ctc.Character]) -> str:
    return extract_alphanumeric(normalize_text("".join(character.text for character in characters)))
