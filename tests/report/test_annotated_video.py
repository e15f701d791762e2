"""`read -o annotated.mp4`."""

import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import signscout
from signscout.tests.support import encode_video, render_sign, render_sign_frames, run_command


def decode_video(path):
    with av.open(path) as file:
        return {round(frame.time, 3): frame.to_ndarray(format="bgr24") for frame in file.decode(video=0)}


def find_outline(image):
    """Return the left, top, width and height of the cyan pixels of `image`, above its progress bar."""
    return cv2.boundingRect((image[:-8, :, 0].astype(int) - image[:-8, :, 2] > 90).view(np.uint8))


def test_every_frame_is_kept_and_the_outline_follows_the_sign():
    images = [render_sign("VALVE 27", shift=8 * index - 80) for index in range(21)] + render_sign_frames(1.5)
    assert run_command("read", encode_video("a.mp4", images), "-o", "annotated.mp4") == 0
    frames = decode_video("annotated.mp4")
    assert list(frames) == [index / 10 for index in range(len(images))]
    for index in (0, 3, 7):
        left, top, width, height = find_outline(frames[index / 10])
        assert (left + width / 2, top + height / 2) == pytest.approx((240 + 8 * index, 180), abs=8)
    assert np.abs(frames[3.5][:-8].astype(int) - images[-1][:-8]).max() < 12
    label = cv2.resize(frames[0.7][top - 26 : top + 2], None, fx=2, fy=2)
    assert [sign.text for sign in signscout.read_picture(label)] == ["VALVE 27"]
    bar_lengths = [np.count_nonzero(frames[time_s][-1, :, 2] < 110) for time_s in (0.9, 2.7)]
    assert bar_lengths == pytest.approx([160, 480], abs=8)


@pytest.mark.parametrize(
    ("size", "options"), [((640, 360), {"rotation": 90}), ((641, 361), {"pix_fmt": "yuv444p10le"})], ids=str
)
def test_a_rotated_or_odd_sized_video_is_written_upright(size, options):
    images = [
        np.rot90(image, bool(options.get("rotation"))) for image in render_sign_frames(0.3, "VALVE 27", size=size)
    ]
    assert run_command("read", encode_video("a.mp4", images, **options), "-o", "annotated.mp4") == 0
    left, top, width, height = find_outline(decode_video("annotated.mp4")[0.0])
    assert (left + width / 2, top + height / 2) == pytest.approx((320, 180), abs=8)


def test_only_the_selected_part_is_written_and_only_an_annotated_video_is_replaced(inputs):
    shutil.copy(inputs[0], "other.mp4")
    assert run_command("read", inputs[0], "-o", "other.mp4") == 2
    assert Path("other.mp4").read_bytes() == inputs[0].read_bytes()
    for _ in range(2):
        assert run_command("read", inputs[0], "--start", 3, "--end", 4, "-o", "annotated.mp4") == 0
    frames = decode_video("annotated.mp4")
    assert (min(frames), max(frames), find_outline(frames[0.5])[2] > 100) == (0, 1, True)


@pytest.mark.parametrize(("sources", "message"), [(["a.png"], "is an image"), (["a.png", "b.png"], "for one video")])
def test_an_image_or_several_files_are_refused(sources, message, capsys):
    for source in sources:
        cv2.imwrite(source, render_sign("VALVE 27"))
    assert run_command("read", *sources, "-o", "annotated.mp4") == 2
    assert (message in capsys.readouterr().err, Path("annotated.mp4").exists()) == (True, False)
