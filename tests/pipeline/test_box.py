"""The overlap of text boxes."""

from signscout.pipeline.box import Box


def test_small_text_just_below_a_headline_does_not_overlap_it():
    headline = Box(600, 300, 700, 240)
    assert headline.measure_overlap(Box(600, 440, 300, 30)) == 0
    assert headline.measure_overlap(Box(600, 400, 300, 30)) == 1
