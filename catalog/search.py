"""Searches an index and answers questions from it, matching each flight as the main command matches a video."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from signscout.catalog.records import Flight, SignJson, SignTimes, format_sign_json, shift_timestamp
from signscout.catalog.store import SignId, SignTokens, Store
from signscout.catalog.terms import expand_query_terms
from signscout.formats.sign import Sign
from signscout.pipeline.errors import InputError
from signscout.pipeline.tracking.signs import TrackedSign, TrackedWord
from signscout.query import aggregator
from signscout.query.aggregator import Answer
from signscout.query.codes.candidates import build_match_words, get_recognized_spans
from signscout.query.codes.code import Code
from signscout.query.codes.code_matching import CodeMatcher, find_code_words
from signscout.query.codes.code_patterns import Pattern
from signscout.query.normalization import parse_question
from signscout.query.question_matching import WordKey, compute_max_edits, find_matches, list_all_words


class Hit(NamedTuple):
    """A search result, as the public API returns it."""

    video: str
    sign: Sign
    matched: list[str]  # the query words and pattern that it matches, as typed
    exact: bool  # the recognized text equals the query


class SearchMatch(NamedTuple):
    """A compact search result, since a search may match every sign of a thousand flights."""

    flight_id: int
    sign_index: int
    matched: tuple[str, ...] = ()
    exact: bool = True
    words: tuple[int, ...] = ()  # the matched words' indices in `list_all_words`
    time_s: float | None = None  # when they were visible, if the sign's best frame lacks them
    low_confidence_text: str = ""  # the matched words that are below the reporting threshold


class LoadedHit(NamedTuple):
    """A hit, with the data needed to render its image."""

    hit: Hit
    flight: Flight
    id: SignId
    sign: TrackedSign  # its lines include the matched words, whatever their confidence
    words: list[TrackedWord]  # that matched


def deduplicate_questions(words: Iterable[str]) -> list[str]:
    questions = list({tuple(map(Code.from_text, word.split())): word for word in words}.values())
    if empty := [question for question in questions if not parse_question(question)]:
        raise InputError(f"the search term {empty[0]!r} has no letters or digits")
    return questions


def compile_pattern(text: str | None) -> Pattern | None:
    return None if text is None else Pattern(text)


def find_signs(store: Store, questions: Sequence[str], pattern: Pattern | None = None) -> list[SearchMatch]:
    """Return the signs matching `questions` or `pattern`, or all reported signs if both are empty.

    The order is by matched term count, then exactness, then video and time.
    """
    if not questions and not pattern:
        return [
            SearchMatch(flight_id, sign_index)
            for flight_id in store.load_flights()
            for sign_index in store.list_reported_indices(flight_id)
        ]
    candidates = {question: _find_candidates(store, question) for question in questions}
    matcher, pattern_candidates = CodeMatcher((), pattern), _find_pattern_candidates(store, pattern) if pattern else {}
    matches: list[SearchMatch] = []
    for flight_id in store.load_flights():
        flight_candidates = {question: signs[flight_id] for question, signs in candidates.items() if flight_id in signs}
        if not flight_candidates and flight_id not in pattern_candidates:
            continue
        candidate_indices = set().union(*flight_candidates.values(), pattern_candidates.get(flight_id, ()))
        signs = {sign.sign_index: sign for sign in store.load_sign_tokens(flight_id, candidate_indices)}
        matched: dict[int, dict[str, tuple[Sequence[int], bool]]] = defaultdict(dict)
        for question, sign_indices in flight_candidates.items():
            for index, words, exact in _match_question(store, flight_id, [signs[i] for i in sign_indices], question):
                matched[index][question] = words, exact
        for sign in (signs[sign_index] for sign_index in pattern_candidates.get(flight_id, ())):
            indices = (index for match in matcher.match_codes(sign.words, sign.symbology) for index in match.words)
            if words := [index for index in indices if sign.words[index].line is not None]:
                matched[sign.sign_index].setdefault(pattern.text if pattern else "", (words, True))
        by_index = {index: _build_match(flight_id, signs[index], matched[index]) for index in sorted(matched)}
        matches += _drop_duplicates(by_index, signs)
    return sorted(matches, key=lambda match: 2 * -len(match.matched) - match.exact)


def load_hits(store: Store, matches: Iterable[SearchMatch]) -> Iterator[LoadedHit]:
    for flight_id, group in groupby(matches, lambda match: match.flight_id):
        flight, flight_matches = store.load_flight(flight_id), list(group)
        signs, video = store.load_signs(flight_id, [match.sign_index for match in flight_matches]), str(flight.path)
        for match in flight_matches:
            sign_id, entry = SignId(flight_id, match.sign_index), signs[match.sign_index]
            words = [list_all_words(entry.sign)[index] for index in match.words]
            if low_confidence := [[word] for word in entry.sign.low_confidence_words if word in words]:
                entry = entry._replace(sign=entry.sign._replace(lines=[*entry.sign.lines, *low_confidence]))
            times = _compute_hit_times(store, match, words, entry.sign.best_s, entry.seen_at)
            sign = Sign.from_geotagged_sign(entry)
            if times != (sign.first_s, sign.last_s, sign.best_s, sign.seen_at):
                sign = replace(sign, **times._asdict())
            yield LoadedHit(Hit(video, sign, list(match.matched), match.exact), flight, sign_id, entry.sign, words)


def format_hits_json(store: Store, matches: Iterable[SearchMatch]) -> Iterator[str]:
    """Yield each hit of `matches` as a JSON object. A sign is deserialized only if its cached JSON does not apply."""
    videos = {flight_id: json.dumps(str(flight.path)) for flight_id, flight in store.load_flights().items()}
    format_value = lru_cache(maxsize=256, typed=True)(json.dumps)
    for flight_id, group in groupby(matches, lambda match: match.flight_id):
        flight_matches = list(group)
        cache = store.load_sign_json(flight_id, [match.sign_index for match in flight_matches])
        applicable = [_get_applicable_json(cache, match) for match in flight_matches]
        uncached_hits = load_hits(store, [match for match, cached in zip(flight_matches, applicable) if not cached])
        for match, cached in zip(flight_matches, applicable):
            if cached:
                words, members = list(map(cached.get_word, match.words)), cached.members
                times = _compute_hit_times(store, match, words, cached.best_s, cached.seen_at)
            else:
                sign = next(uncached_hits).hit.sign
                members, times = format_sign_json(sign), SignTimes(sign.first_s, sign.last_s, sign.best_s, sign.seen_at)
            first_s, last_s, best_s = [round(float(time_s), 3) for time_s in times[:3]]
            yield (
                f'{{"video": {videos[flight_id]}, "first_s": {first_s}, "last_s": {last_s}, "best_s": {best_s}, '
                f'"seen_at": {format_value(times.seen_at)}, {members}, '
                f'"matched": {format_value(match.matched)}, "exact": {format_value(match.exact)}}}'
            )


def _get_applicable_json(cache: Mapping[int, SignJson | None], match: SearchMatch) -> SignJson | None:
    """Return the cached JSON of the sign of `match`, unless a low-confidence word matched, which that JSON lacks."""
    cached = cache[match.sign_index]
    return cached if cached and max(match.words, default=0) < len(cached.serialized_words) else None


def _compute_hit_times(
    store: Store, match: SearchMatch, words: Sequence[TrackedWord], best_s: float, seen_at: str | None
) -> SignTimes:
    """Return the times of the matched `words`, which may differ from their sign's `best_s` and `seen_at`."""
    spans_s = [span for word in words for span in get_recognized_spans(word)]
    spans_s = spans_s or [store.load_reported_span(SignId(match.flight_id, match.sign_index))]
    if match.time_s is not None:
        best_s, seen_at = match.time_s, shift_timestamp(seen_at, match.time_s - best_s)
    return SignTimes(min(spans_s)[0], max([last_s for _, last_s in spans_s]), best_s, seen_at)


def answer_questions(store: Store, questions: Sequence[str]) -> dict[str, Answer]:
    """Return the answer to each of `questions`. Inexact matches count only if no flight has an exact match."""
    exact: dict[str, list[Answer]] = defaultdict(list)
    inexact: dict[str, list[Answer]] = defaultdict(list)
    flight_ids = {flight_id for question in questions for flight_id in _find_candidates(store, question)}
    for flight_id in filter(flight_ids.__contains__, store.load_flights()):
        signs = [entry.sign for entry in store.load_signs(flight_id).values() if not entry.symbology]
        for question, result in aggregator.answer_questions(questions, signs).items():
            (exact if _is_exact_match(signs, result.matches, question) else inexact)[question].append(result)
    return {question: _merge_answers(exact[question] or inexact[question]) for question in questions}


def _find_candidates(store: Store, question: str) -> dict[int, set[int]]:
    """Return the sign indices that may match `question`, by flight. A phrase needs its words joined, or all of them."""
    words = parse_question(question)
    candidates = _lookup_similar(store, "".join(words))
    parts = [_lookup_similar(store, word) for word in words] if len(words) > 1 else []
    for flight_id in set(parts[0]).intersection(*parts) if parts else ():
        candidates[flight_id].update(*(part[flight_id] for part in parts))
    return candidates


def _lookup_similar(store: Store, normalized_text: str) -> dict[int, set[int]]:
    terms = expand_query_terms(normalized_text)
    if max_edits := compute_max_edits(normalized_text):
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import extract

        texts = store.list_word_texts(len(normalized_text) - max_edits, len(normalized_text) + max_edits)
        similar = extract(normalized_text, texts, scorer=Levenshtein.distance, score_cutoff=max_edits, limit=None)
        terms.update(text for text, _, _ in similar)
    return store.lookup_terms(terms)


def _find_pattern_candidates(store: Store, pattern: Pattern) -> Mapping[int, Collection[int]]:
    """Return the sign indices that may match `pattern`, by flight. A pattern with a space may match any sign."""
    if pattern.has_space:
        return {flight_id: store.list_sign_indices(flight_id) for flight_id in store.load_flights()}
    return store.lookup_terms(
        {Code.from_text(text).key.replace(".", "") for text in filter(pattern.matches_text, store.iter_phrases())}
    )


def _match_question(
    store: Store, flight_id: int, signs: Sequence[SignTokens], question: str
) -> Iterator[tuple[int, Sequence[int], bool]]:
    """Yield (sign index, word indices, is exact) for each of `signs` that matches `question`."""
    code, unmatched, is_seen = Code.from_text(question), [], False
    for sign in signs:
        if words := find_code_words(code, sign.words, sign.symbology):
            is_seen = True
            yield sign.sign_index, words, True
        else:
            unmatched.append(sign.sign_index)
    if not unmatched:
        return
    # The contest's rules match the remainder: a misrecognized word, or a phrase's words in one frame in any order.
    is_phrase = len(query_terms := parse_question(question)) > 1
    entries = store.load_signs(flight_id, [sign.sign_index for sign in signs] if is_phrase else unmatched)
    tracked = [entry.sign for entry in entries.values()]
    if is_phrase:
        keys = aggregator.answer_questions([question], tracked)[question].matches
    else:
        keys = [match.key for match in find_matches(tracked, query_terms, is_seen).get(query_terms[0], [])]
    is_exact, sign_indices = is_phrase and _is_exact_match(tracked, keys, question), list(entries)
    for index in sorted({key.sign for key in keys if sign_indices[key.sign] in unmatched}):
        yield sign_indices[index], [key.word for key in keys if key.sign == index], is_exact


def _build_match(flight_id: int, sign: SignTokens, matched: Mapping[str, tuple[Sequence[int], bool]]) -> SearchMatch:
    indices = tuple(sorted({index for words, _ in matched.values() for index in words}))
    exact, words = all(exact for _, exact in matched.values()), [sign.words[index] for index in indices]
    low_confidence = " ".join([word.text for word in words if word.line is None])
    return SearchMatch(flight_id, sign.sign_index, tuple(matched), exact, indices, words[0].time_s, low_confidence)


def _drop_duplicates(matches: Mapping[int, SearchMatch], signs: Mapping[int, SignTokens]) -> Iterator[SearchMatch]:
    """Yield `matches` without re-identified duplicates, so that one hit corresponds to one row of `read`."""
    for sign_index, match in matches.items():
        canonical = matches.get(signs[sign_index].canonical_index, match)
        if canonical is match or match.exact > canonical.exact or not set(match.matched) <= set(canonical.matched):
            yield match


def _is_exact_match(signs: Sequence[TrackedSign], keys: Sequence[WordKey], question: str) -> bool:
    """Return whether the words at `keys` equal `question`, decimal points included."""
    words = {index: build_match_words(signs[index]) for index in {key.sign for key in keys}}
    matched_words = [words[index][word_index]._replace(line=0) for index, word_index in keys]
    parts = filter(lambda part: part.key, map(Code.from_text, question.split()))
    is_contiguous = bool(find_code_words(Code.from_text(question), matched_words))
    return is_contiguous or all(find_code_words(part, matched_words) for part in parts)


def _merge_answers(answers: Sequence[Answer]) -> Answer:
    """Return the union of `answers`. Flights record the same signs, so each word has its maximum count in a flight."""
    words: list[str] = []
    counts: Counter[str] = Counter()
    for flight_answer in answers:
        flight_counts: Counter[str] = Counter()
        for word in flight_answer.words:
            flight_counts[word] += 1
            words += [word] if flight_counts[word] > counts[word] else []
        counts |= flight_counts
    return Answer(words, aggregator.merge_spans(span for result in answers for span in result.appearances), [])
