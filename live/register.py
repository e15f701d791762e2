"""Matches live signs against a register, and reloads it when its file changes."""

from __future__ import annotations

import logging
import math
import os
import threading
from typing import NamedTuple

from signscout.formats.sign import GeotaggedSign
from signscout.pipeline.errors import InputError
from signscout.pipeline.settings import MIN_CONFIDENCE
from signscout.query.codes.candidates import build_match_words, get_recognized_spans
from signscout.query.codes.code import Code
from signscout.query.codes.code_matching import REGISTERED, UNREGISTERED, CodeMatch, CodeMatcher
from signscout.query.question_matching import list_all_words
from signscout.stock.results import DOUBTFUL, SEEN, UNEXPECTED
from signscout.stock.statuses import Codes, load_expected_codes

_POLL_INTERVAL_S = 0.25
_STATUS_PRIORITY = (DOUBTFUL, UNEXPECTED, SEEN)
log = logging.getLogger("signscout")


class CodeStatus(NamedTuple):
    code: str  # as it is written in the register, or as it is printed if it is not registered
    status: str


class LiveRegister:
    def __init__(self, codes: Codes, column: str | None, pattern: str | None, encoding: str | None) -> None:
        self._codes, self._column, self._pattern, self._encoding = codes, column, pattern, encoding
        self._loaded_signature = self._read_signature()
        self._load_codes()

    def match_sign(self, geotagged: GeotaggedSign) -> list[CodeStatus]:
        """Return the codes that `geotagged` shows: the most recently recognized first, then the best status.

        One sign can hold two successive plates that have other words in common, and the first must not speak for both.
        """
        (matcher, text_by_code), words = self._state, list_all_words(geotagged.sign)
        matches = matcher.match_codes(build_match_words(geotagged.sign), geotagged.symbology)
        misread_texts = {match.printed_text for match in matches if match.match_type not in (REGISTERED, UNREGISTERED)}

        def classify_match(match: CodeMatch) -> CodeStatus:
            if match.match_type == UNREGISTERED:
                return CodeStatus(match.printed_text, UNEXPECTED if match.is_confirmed else DOUBTFUL)
            return CodeStatus(text_by_code[match.code], SEEN if match.is_confirmed else DOUBTFUL)

        def rank_match(match: CodeMatch) -> tuple[float, int, float]:
            last_s = min((get_recognized_spans(words[index])[-1][1] for index in match.words), default=-math.inf)
            return last_s, _STATUS_PRIORITY.index(classify_match(match).status), match.confidence

        retained = [
            match
            for match in matches
            if match.match_type != UNREGISTERED
            or (match.confidence >= MIN_CONFIDENCE and match.printed_text not in misread_texts)
        ]
        return list(dict.fromkeys(map(classify_match, sorted(retained, key=rank_match, reverse=True))))

    def poll_file(self, stop: threading.Event) -> None:
        """Until `stop` is set, reload the register once its file has changed and then stayed the same for one poll."""
        previous_signature = self._loaded_signature
        while not stop.wait(_POLL_INTERVAL_S):
            signature = self._read_signature()
            if signature == previous_signature != self._loaded_signature:
                self._loaded_signature = signature
                try:
                    self._load_codes()
                    log.info("reloaded the register %s", self._codes)
                except InputError as error:
                    log.warning("%s; continuing with the previous register", error)
            previous_signature = signature

    def _load_codes(self) -> None:
        expected = load_expected_codes(self._codes, self._column, self._pattern, encoding=self._encoding)
        codes = expected.register.codes
        # One assignment, because another thread reads the pair.
        self._state = CodeMatcher(codes, expected.pattern), {Code.from_text(code): code for code in reversed(codes)}

    def _read_signature(self) -> tuple[int, ...] | None:
        if not isinstance(self._codes, (str, os.PathLike)):
            return None
        try:
            status = os.stat(self._codes)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
