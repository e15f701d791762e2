"""Builders of scripted frame results, for testing the tracker and the aggregator without a network."""

from signscout.model.weights import load_model_card
from signscout.pipeline.box import Box, Region
from signscout.pipeline.text import normalize_text
from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord, build_sign, get_sign_sort_key
from signscout.pipeline.tracking.tracker import Tracker
from signscout.pipeline.vision.decoding import WordCandidates, decode_words
from signscout.pipeline.vision.frame_result import Detection, FrameResult, Line
from signscout.pipeline.vision.lexicon import Lexicon
from signscout.pipeline.vision.word_recognition import WordRecognition
from signscout.query import aggregator
from signscout.query.normalization import split_words

FRAME_SIZE = 1280, 720


def make_word(
    text, x=300, y=100, confidence=0.98, alternative=None, truncated=False, height=20, angle=0.0, background_luma=160
):
    """Return a recognition of `text`. `alternative` gets the remaining probability; confidence 0 means illegible."""
    normalized_text, box = normalize_text(text), Box(x, y, 0.8 * height * len(text), height, angle)
    hypotheses = {normalized_text: confidence, **({alternative: 1 - confidence} if alternative else {})}
    occlusion = float(truncated and x < FRAME_SIZE[0] / 2), float(truncated and x >= FRAME_SIZE[0] / 2)
    return WordRecognition(
        text,
        normalized_text,
        box,
        confidence,
        hypotheses,
        {},
        occlusion_probabilities=occlusion,
        background_luma=background_luma,
    )


def decode_word(hypotheses, lexicon=None, score=0.9, beside_digits=False):
    """Return the recognition that the decoder selects from `hypotheses`."""
    candidates = WordCandidates(hypotheses, Box(300, 100, 80, 20), (), beside_digits)
    calibration = load_model_card("recognizer")
    return decode_words([candidates], score, lexicon or Lexicon(), calibration["calibration"])[0]


def make_sign(*texts, x=300, y=100, **options):
    """Return the recognitions of `texts`, one on each line."""
    return [make_word(text, x, y + 35 * row, **options) for row, text in enumerate(texts)]


def make_tracked_word(text, x=100.0, y=50.0, time_s=1.0, confidence=0.9, alternatives=None, gaps=()):
    """Return a tracked word, as the tracker outputs it."""
    box = Box(x, y, 80.0, 20.0)
    return TrackedWord(
        text, "".join(split_words(text)), confidence, box, [(time_s, time_s + 1)], alternatives or {}, gaps
    )


def make_tracked_sign(*words, low_confidence_words=()):
    return TrackedSign([list(words)], list(low_confidence_words), words[0].spans_s[0][0], Region(0, 0, 400, 100))


def make_frame_result(time_s, words, size=FRAME_SIZE):
    """Return the frame result at `time_s` with one line for each of `words`."""
    rows = {}
    for word in sorted(words, key=lambda word: word.box.x):
        rows[word.box.y] = rows.get(word.box.y, "") + word.normalized_text
    words = [word._replace(normalized_line_text=rows[word.box.y]) for word in words]
    lines = [Line(Detection(word.box, 0.9), [word][: bool(word.confidence)], None) for word in words]
    return FrameResult(float(time_s), size, lines)


def track_signs(frames, size=FRAME_SIZE, sample_rate_hz=1):
    """Return the signs that the tracker finds in `frames`, a list of words for each frame."""
    tracker, terminated = Tracker(), []
    for index, words in enumerate(frames):
        terminated += tracker.update_tracks(make_frame_result(index / sample_rate_hz, words, size))
    signs = (
        build_sign(track, Region(0, 0, *size), max(1, sample_rate_hz)) for track in terminated + tracker.finish_tracks()
    )
    return sorted(signs, key=get_sign_sort_key)


def answer_question(question, *frames):
    answer = aggregator.answer_questions([question], track_signs(frames))[question]
    return sorted(answer.words) if answer.appearances else None
