"""The flight page: a player, each question's answer with its missed words explained, and every sign."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Collection, Iterable, Mapping, NamedTuple, Sequence

from signscout.formats.answers import NEVER_SEEN, normalize_question
from signscout.formats.files import ShortNames
from signscout.pipeline.box import Region
from signscout.pipeline.scan import filter_reportable
from signscout.pipeline.settings import Settings, resolve_crop
from signscout.pipeline.tracking.signs import TrackedSign, get_sign_sort_key
from signscout.pipeline.video.frame import Frame
from signscout.query.aggregator import Answer, has_overlap, merge_spans
from signscout.query.normalization import split_words
from signscout.query.question_matching import list_all_words
from signscout.query.score import QuestionScore, Scores
from signscout.report.figures import Figure, ImageRegistry, Outline
from signscout.report.grading import GradedWord, get_score_sort_key, grade_words
from signscout.report.misses import Miss, MissExplainer
from signscout.report.overlays import build_overlays
from signscout.report.page import write_page
from signscout.report.playback import describe_video
from signscout.report.recognition_log import Source
from signscout.report.thumbnails import FrameRequests, render_page_thumbnail, render_word_thumbnail
from signscout.scanning import FileScan, select_reported_signs

if TYPE_CHECKING:
    from signscout.report.recognition_log import Recognition, RecognitionLog

_NOTE_BY_SOURCE = {Source.SCAN: "", Source.SKIPPED_FRAME: ", skipped frame", Source.HIGH_EFFORT: ", high effort"}


class SeekTarget(NamedTuple):
    """A frame for the player to show, and the sign or the polygon to highlight in it."""

    time_s: float
    sign_index: int | None = None
    corners: Sequence[int] = ()  # x, y, x, y...


class Card(NamedTuple):
    text: str
    target: SeekTarget
    figure: Figure | None  # None if its frame no longer decodes
    note: str = ""


class Question(NamedTuple):
    text: str
    answer: Answer | None  # None if only the truth has the question
    score: QuestionScore | None
    words: list[tuple[GradedWord, SeekTarget | None]]
    appearances: Sequence[SeekTarget] = ()
    misses: Sequence[tuple[Miss, list[Card]]] = ()
    cards: Sequence[Card] = ()


class FlightPage:
    """Its thumbnails are requested from `frames` on construction, and decoded at the latest by `write`."""

    def __init__(
        self, scan: FileScan, frames: FrameRequests | None, settings: Settings, answers: Mapping[str, Answer]
    ) -> None:
        self._scan, self._settings, self._answers = scan, settings, answers
        self._frames, self._images = frames or FrameRequests(scan.video, settings.fps), ImageRegistry()
        self._text_signs, self._signs = scan.text_signs, _select_signs(scan, settings, answers)
        self._thumbnails = self._frames.request_images(dict(enumerate(self._signs)), render_page_thumbnail)
        self._recognition_cards: dict[Recognition, Card] = {}

    def write(self, path: Path, scores: Scores | None = None, log: RecognitionLog | None = None) -> None:
        """Write the page to `path`. With `log`, which recorded the scan, it explains each missed word."""
        scan = self._scan
        unanswered = {score.question.upper(): score for score in scores.questions} if scores else {}
        score_by_question = {text: unanswered.pop(normalize_question(text).upper(), None) for text in self._answers}
        # The worst come first, so that they get the limited number of extra frames.
        ranked = sorted(score_by_question.items(), key=lambda pair: get_score_sort_key(pair[1]))
        explainer = log and MissExplainer(scan, self._settings, log)
        misses = {text: self._explain_misses(explainer, text, score) if explainer else [] for text, score in ranked}
        for recognition in {match for group in misses.values() for miss in group for match in miss.nearest}:
            self._frames.add_callback(recognition.time_s, partial(self._add_recognition_card, recognition))
        self._frames.decode_frames()
        questions = [self._build_question(text, score, misses[text]) for text, score in ranked]
        for score in unanswered.values():
            questions.append(Question(score.question, None, score, [(word, None) for word in grade_words(score)]))
        write_page(
            path,
            "flight.html",
            title=scan.video.name,
            incomplete_reason=ShortNames().shorten_paths_in(scan.coverage.shortfall, str(scan.video)),
            scores=scores,
            flight=self._build_player_data(path),
            questions=sorted(questions, key=lambda question: get_score_sort_key(question.score)),
            signs=list(map(self._build_sign_card, range(len(self._signs)))),
            image_registry=self._images,
        )

    def _build_player_data(self, path: Path) -> dict[str, Any]:
        scan, video = self._scan, describe_video(self._scan.video, path, self._settings.fps)
        index_by_key = {(sign.best_s, sign.box): index for index, sign in enumerate(self._signs)}
        signs = [
            sign
            for sign, *_ in scan.signs
            if (sign.best_s, sign.box) in index_by_key or filter_reportable([sign], self._settings)
        ]
        overlays = [
            {
                "text": _get_sign_text(sign),
                "sign_index": index_by_key.get((sign.best_s, sign.box)),  # None for a duplicate
                "times_s": _round_times(times_s),
                "corners": corners.reshape(-1, 8).round().astype(int).tolist(),
            }
            for sign, times_s, corners in build_overlays(signs, scan.sample_times_s)
        ]
        time_names = "first_s", "last_s", "best_s"
        return {
            "video": video and video._asdict(),
            "duration_s": max([scan.coverage.duration_s or 1.0, *scan.sample_times_s]),
            "is_complete": not scan.coverage.shortfall,
            "frame_size": self._frames.frame_size or (16, 9),
            "sample_times_s": _round_times(scan.sample_times_s),
            "overlays": overlays,
            "signs": [
                {"text": _get_sign_text(sign), **{name: float(getattr(sign, name)) for name in time_names}}
                for sign in self._signs
            ],
        }

    def _explain_misses(self, explainer: MissExplainer, question: str, score: QuestionScore | None) -> list[Miss]:
        credits = score.true_words if score else []
        expected = [credit.word for credit in credits]
        if expected == [NEVER_SEEN]:
            return []
        missed = [credit.word for credit in credits if credit.similarity < 1]
        return explainer.explain_misses(question, self._answers[question].appearances, score and expected, missed)

    def _add_recognition_card(self, recognition: Recognition, frame: Frame) -> None:
        crop = self._settings.crop
        area = resolve_crop(crop, frame.size) if crop else Region(0, 0, *frame.size)
        box = recognition.box.translate_by(area.left, area.top)
        figure = self._images.create_figure([render_word_thumbnail(box, frame)], [Outline.from_box(box, "code")])
        corners = [round(value) for corner in box.add_margin(box.height / 2).compute_corners() for value in corner]
        note = f"confidence {recognition.confidence:.2f}{_NOTE_BY_SOURCE[recognition.source]}"
        target = SeekTarget(recognition.time_s, corners=corners)
        self._recognition_cards[recognition] = Card(recognition.printed or "(no text)", target, figure, note)

    def _build_question(self, text: str, score: QuestionScore | None, misses: Sequence[Miss]) -> Question:
        answer, cards = self._answers[text], self._recognition_cards
        matches = [list_all_words(self._text_signs[sign])[word] for sign, word in answer.matches]
        sign_indices = [
            index
            for index, sign in enumerate(self._signs)
            if any(has_overlap(word.spans_s, answer.appearances) for word in list_all_words(sign))
        ]
        explained = [(miss, [cards[match] for match in miss.nearest if match in cards]) for miss in misses]
        targets = {miss.words[0]: nearest[0].target for miss, nearest in explained if nearest}
        for index in reversed(sign_indices):
            sign = self._signs[index]
            for word in (word for word in sign.words if has_overlap(word.spans_s, answer.appearances)):
                time_s = sign.best_s if has_overlap([(sign.best_s,) * 2], word.spans_s) else word.spans_s[0][0]
                targets.update(dict.fromkeys(split_words(word.text), SeekTarget(time_s, index)))
        appearances = [self._locate_appearance(span_s, sign_indices, matches) for span_s in answer.appearances]
        graded = grade_words(score) if score else list(map(GradedWord, answer.words))
        words = []
        for graded_word in graded:  # a word that a match has corrected or split has no target of its own
            default = appearances[0] if appearances and graded_word.grade != "missed" else None
            words.append((graded_word, targets.get(graded_word.text.split()[0], default)))
        query_words = {word.text for word in matches}
        sign_cards = [self._build_sign_card(index, query_words) for index in sign_indices]
        return Question(text, answer, score, words, appearances, explained, sign_cards)

    def _locate_appearance(
        self, span_s: tuple[float, float], sign_indices: Iterable[int], matches: Sequence[Any]
    ) -> SeekTarget:
        """Return the best frame of the sign that has one of `matches` during `span_s`, or else the span's start."""
        for index in sign_indices:
            sign = self._signs[index]
            has_match = any(word.box == match.box for word in list_all_words(sign) for match in matches)
            if has_match and span_s[0] <= sign.best_s <= span_s[1]:
                return SeekTarget(sign.best_s, index)
        return SeekTarget(span_s[0])

    def _build_sign_card(self, index: int, query_words: Collection[str] = ()) -> Card:
        sign, figure = self._signs[index], None
        if index in self._thumbnails:
            words = *sign.words, *(word for word in sign.low_confidence_words if word.text in query_words)
            outlines = (Outline.from_box(word.box, "code" if word.text in query_words else "beside") for word in words)
            figure = self._images.create_figure([self._thumbnails[index]], outlines)
        return Card(_get_sign_text(sign), SeekTarget(sign.best_s, index), figure)


def _get_sign_text(sign: TrackedSign) -> str:
    """Return the text of `sign` or, if it has only low-confidence words, theirs."""
    return sign.printed or " ".join(word.printed or word.text for word in sign.low_confidence_words)


def _round_times(times_s: Iterable[float]) -> list[float]:
    return [round(float(time_s), 3) for time_s in times_s]


def _select_signs(scan: FileScan, settings: Settings, answers: Mapping[str, Answer]) -> list[TrackedSign]:
    """Return the signs that `read` reports, and those below its thresholds that are part of one of `answers`."""
    spans = merge_spans(span for answer in answers.values() for span in answer.appearances)
    matched = {key.sign for answer in answers.values() for key in answer.matches}
    signs = [
        scan.signs[sign_id].sign if settings.only else entry.sign  # the page also shows the words that `only` drops
        for sign_id, entry in select_reported_signs(scan.signs, settings).items()
    ]
    for index, sign in enumerate(scan.text_signs):
        is_in_answer = index in matched or any(has_overlap(word.spans_s, spans) for word in sign.words)
        signs += [sign] if is_in_answer and not filter_reportable([sign], settings) else []
    return sorted(signs, key=get_sign_sort_key)
