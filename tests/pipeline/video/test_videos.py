"""Every container and encoding that cameras write yields the same answers as the reference clip."""

import gc
import shutil
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from signscout.pipeline.errors import InputError
from signscout.pipeline.stats import Stats
from signscout.tests.support import (
    ROOMS,
    SHARED,
    encode_video,
    needs_shared,
    render_rooms_flight,
    render_sign,
    scan_for_answers,
    scan_video,
)

ENCODINGS = {
    "plain.mp4": {},
    "hevc.mp4": {"codec": "libx265", "params": "bframes=3"},
    "ten-bit.mp4": {"pix_fmt": "yuv420p10le"},
    "full-range.mp4": {"pix_fmt": "yuvj420p"},
    "422.mov": {"pix_fmt": "yuv422p"},
    "monochrome.mp4": {"pix_fmt": "gray"},
    "open-gop.mp4": {"params": "open-gop=1:bframes=3:b-adapt=0"},
    "intra-refresh.mp4": {"params": "intra-refresh=1"},
    "intra-refresh.ts": {"params": "intra-refresh=1"},
    "all-intra.mp4": {"params": "keyint=1"},
    "one-keyframe.mp4": {"params": "keyint=infinite:bframes=3"},
    "far-keyframes.mkv": {"params": "keyint=43:bframes=3"},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "matroska.mkv": {"params": "bframes=2"},
    "transport.ts": {"params": "bframes=2"},
    "raw.h264": {"params": "bframes=2"},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "mpeg2.mpg": {"codec": "mpeg2video"},
}


@pytest.fixture(scope="module")
def images():
    return render_rooms_flight()


def read_packet_spans(path):
    with av.open(str(path)) as file:
        return [(packet.pos, packet.size) for packet in file.demux(video=0) if packet.size]


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_the_same_answers(networks, images, name, caplog):
    video = encode_video(name, images, **ENCODINGS[name])
    assert scan_for_answers(networks, video) == scan_for_answers(networks, video, effort="high") == ROOMS
    assert scan_for_answers(networks, video, start_s=3.3) == {**ROOMS, "LIBRARY": None}
    assert not caplog.messages


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation_metadata_is_applied(networks, images, degrees):
    stored = [np.rot90(image, degrees // 90) for image in images]
    video = encode_video("turned.mp4", stored, rotation=degrees)
    assert scan_for_answers(networks, video) == ROOMS
    assert all(abs(sign.box.left + sign.box.width / 2 - 320) < 20 for sign in scan_video(networks, video).signs)


@pytest.mark.parametrize(("size", "pix_fmt"), [((360, 640), "yuv420p"), ((633, 351), "yuv444p")])
def test_portrait_and_odd_frame_sizes_are_read(networks, size, pix_fmt):
    assert (
        scan_for_answers(networks, encode_video("shaped.mp4", render_rooms_flight(size=size), pix_fmt=pix_fmt)) == ROOMS
    )


def test_variable_frame_rate_times_come_from_timestamps(networks, images):
    times_ms = [50 * index if index < 60 else 3000 + 400 * (index - 60) for index in range(len(images))]
    video = encode_video("variable.mp4", images, times_ms=times_ms)
    assert scan_for_answers(networks, video) == ROOMS
    (workshop,) = (sign for sign in scan_video(networks, video).signs if "WORKSHOP" in sign.text)
    assert 3 <= workshop.first_s <= 4
    assert 9.6 <= workshop.last_s <= 10.6


def test_frames_trimmed_by_an_edit_list_are_not_read(networks, images):
    video = encode_video("edited.mp4", images, times_ms=[100 * index - 2500 for index in range(len(images))])
    assert scan_for_answers(networks, video) == {**ROOMS, "LIBRARY": None}


@pytest.mark.skipif(not hasattr(av.stream, "Disposition"), reason="this av cannot write a cover picture")
def test_cover_art_and_data_tracks_are_ignored(networks, case):
    with av.open(str(case / "video.mp4")) as source, av.open("covered.mp4", "w") as file:
        cover = file.add_stream("mjpeg", 1, width=640, height=360, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        track = file.add_stream_from_template(source.streams.video[0])
        file.metadata["timecode"] = "01:00:00:00"
        file.mux(cover.encode(av.VideoFrame.from_ndarray(render_sign("AQUARIUM"), "bgr24")) + cover.encode(None))
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = track
                file.mux(packet)
    with av.open("covered.mp4") as file:
        assert (len(file.streams.video), bool(file.streams.data)) == (2, True)
    assert scan_for_answers(networks, "covered.mp4") == ROOMS


@pytest.mark.parametrize("name", ["still.png", "still.jpg", "100%d.png"])
def test_single_image_is_read_as_a_video(networks, name):
    cv2.imwrite(name, render_sign("318", "KITCHEN"))
    assert scan_for_answers(networks, name, ["KITCHEN"]) == {"KITCHEN": ["318"]}


def test_a_title_in_latin_1_is_no_error(networks, images):
    with av.open("titled.mkv", "w") as file:
        file.metadata["title"] = "vol d'XtX"
        stream = file.add_stream("libx264", 10, width=640, height=360)
        for image in images[:10]:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        file.mux(stream.encode(None))
    Path("titled.mkv").write_bytes(Path("titled.mkv").read_bytes().replace(b"d'XtX", "d'été".encode("latin-1")))
    assert scan_for_answers(networks, "titled.mkv")["LIBRARY"] == ROOMS["LIBRARY"]


def test_image_with_an_icc_profile_is_read_without_a_double_free(networks):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(render_sign("318", "KITCHEN")).save("profiled.png", icc_profile=profile)
    assert scan_for_answers(networks, "profiled.png", ["KITCHEN"]) == {"KITCHEN": ["318"]}
    gc.collect()  # a double free would crash here


@pytest.mark.parametrize("name", ["vol d'été 2.mp4", "concat:flight.mp4", "12:30.mp4", "pipe:0"])
def test_name_with_special_characters_is_opened_as_a_file(networks, case, name):
    shutil.copy(case / "video.mp4", name)
    assert scan_for_answers(networks, name) == ROOMS


@pytest.mark.parametrize("name", ["short.mp4", "short.mkv"])
def test_a_truncated_video_gives_its_readable_part_and_a_warning(networks, images, name, caplog):
    video = encode_video(name, images, muxer={"movflags": "faststart"} if name.endswith("mp4") else None)
    video.write_bytes(video.read_bytes()[: read_packet_spans(video)[56][0] + 5])
    assert scan_for_answers(networks, video) == {**ROOMS, "WORKSHOP": None}
    assert "damaged or cut short" in caplog.text


@pytest.mark.parametrize("corrupt_indices", [[0], [10], [30, 31, 32], range(20, 30)], ids=str)
def test_corrupt_packets_do_not_affect_the_remaining_frames(networks, images, corrupt_indices, caplog):
    video = encode_video("corrupt.mp4", images)
    data, spans = bytearray(video.read_bytes()), read_packet_spans(video)
    for start, size in (spans[index] for index in corrupt_indices):
        data[start : start + size] = b"\xff" * size
    video.write_bytes(data)
    assert scan_for_answers(networks, video) == ROOMS
    assert "damaged" in caplog.text


def test_frames_above_8k_are_refused_before_any_is_decoded(networks):
    video, stats = encode_video("wide.mp4", [np.zeros((16, 8200, 3), np.uint8)]), Stats()
    with pytest.raises(InputError, match="limit is 8K"):
        scan_for_answers(networks, video, stats=stats)
    assert not stats.counts["frames decoded"]


@needs_shared
@pytest.mark.parametrize("name", sorted(path.name for path in SHARED.glob("containers/*")))
def test_real_camera_files_are_sampled_from_start_to_end(networks, name, caplog):
    scan = scan_video(networks, SHARED / "containers" / name)
    assert max(np.diff([0, *scan.sample_times_s, scan.coverage.duration_s])) <= 0.52
    assert not caplog.messages
