"""`read --draft-truth`, and `--truth` without a question file."""

from pathlib import Path

from signscout.evaluate.bench import find_case_files
from signscout.tests.support import ROOMS, read_answer_file, run_command


def test_the_draft_is_a_case_with_every_sign_and_its_corrections_are_never_overwritten(inputs, capsys):
    assert run_command("read", inputs[0], "--draft-truth", "case") == 0
    video, questions, truth = find_case_files(Path("case"))
    assert video.read_bytes() == inputs[0].read_bytes()
    assert questions.read_text() == "LIBRARY; KITCHEN; WORKSHOP\n"
    assert read_answer_file(truth) == {question: words for question, words in ROOMS.items() if words}
    assert '"url":"video.mp4"' in Path("case/report.html").read_text()
    truth.write_text(corrected := "KITCHEN: 318 STAFF;")
    assert run_command("read", inputs[0], "--draft-truth", "case") == 2
    assert ("may contain corrections" in capsys.readouterr().err, truth.read_text()) == (True, corrected)


def test_the_main_command_takes_its_questions_from_the_truth(case, capsys):
    assert run_command(case / "video.mp4", "--truth", case / "truth.txt") == 0
    assert read_answer_file() == ROOMS
    assert "correctness 1.000, precision 1.000" in capsys.readouterr().err
