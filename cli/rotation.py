"""Estimate an event camera's angular velocity in each window of a recording, and write sharp event images.

INPUT is an event file (Prophesee RAW, DAT or HDF5, iniVation AEDAT4, DSEC HDF5, or text), or its directory.
By default, calibration.yaml (or calib.txt) and windows.csv are read from that directory.
OUTPUT gets angular_velocity.csv and motion_compensated_iwe.npz.

examples:
  signscout rotation flight.raw out --calibration camera.yaml --window-ms 20
  signscout rotation recording/ out --quality quality.csv --plot rotation.png
"""

from __future__ import annotations

import argparse
import logging
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from signscout.cli.options import create_parser, parse_positive
from signscout.cli.sensors import add_plot_option, add_run_options, check_outputs, open_progress_bar, save_plot
from signscout.cli.terminal import format_count
from signscout.formats.files import create_directory, replace_atomically, write_atomically

if TYPE_CHECKING:
    from signscout.sensors.rotation import Motion

_MAX_WARNINGS = 10
log = logging.getLogger("signscout")


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("rotation", __doc__)
    add = parser.add_argument
    add("input", type=Path, metavar="INPUT", help="an event file, or its directory")
    add("output", type=Path, metavar="OUTPUT", help="the output directory, created if necessary")
    add("--calibration", type=Path, metavar="FILE", help="the camera's calibration, from ROS, OpenCV or Kalibr")
    add("--camera", metavar="NAME", help="which camera to use, such as cam0, if the calibration has several")
    size_help = "the sensor's size, if no input file has it (default for calib.txt: 240x180)"
    add("--sensor-size", type=_parse_size, metavar="WxH", help=size_help)
    add_exclusive = parser.add_mutually_exclusive_group().add_argument
    add_exclusive("--window-ms", type=parse_positive, metavar="MS", help="use consecutive windows of this length")
    add_exclusive("--windows", type=Path, metavar="FILE.csv", help="read rows of window_id,t_start_us,t_end_us")
    add("--quality", type=Path, metavar="FILE.csv", help="write each window's standard error and reliability")
    add_plot_option(parser, "the velocities, and events before and after compensation")
    add_run_options(parser)
    return parser.parse_args(argv)


def _parse_size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a width and a height, such as 346x260")
    return int(sides[1]), int(sides[2])


def main(argv: list[str]) -> int:
    arguments = _parse_arguments(argv)
    import cv2

    from signscout.sensors.rotation import results
    from signscout.sensors.rotation.event_files import read_events
    from signscout.sensors.rotation.recording import RecordingOptions, open_recording
    from signscout.sensors.rotation.stream import estimate_motions

    if arguments.plot:
        from signscout.sensors.rotation.plot import plot_motions

    cv2.setNumThreads(1)  # the images are too small to benefit from threads
    options = RecordingOptions(*(getattr(arguments, name) for name in RecordingOptions._fields))
    recording = open_recording(arguments.input, options)
    create_directory(arguments.output)
    velocities, images = arguments.output / results.VELOCITIES_FILE, arguments.output / results.IMAGES_FILE
    check_outputs([velocities, images, arguments.quality, arguments.plot], recording.files, arguments.force)

    motions: list[Motion] = []
    largest_window = None
    with replace_atomically(images) as temporary_path, tempfile.TemporaryFile(dir=arguments.output) as temporary_file:
        spool = results.ImageSpool(temporary_file, recording.camera)
        with open_progress_bar(arguments) as progress:
            chunks = read_events(recording.events_file, progress)
            for motion, events in estimate_motions(chunks, recording.camera, recording.windows):
                motions.append(spool.store_images(motion))
                if not largest_window or motion.event_count > largest_window[0].event_count:
                    largest_window = motion, events
        if isinstance(recording.windows, list):
            by_id = {motion.window_id: motion for motion in motions}
            motions = [by_id[window.id] for window in recording.windows]
        spool.write_archive(temporary_path, motions)
        write_atomically(velocities, results.format_velocities_csv(motions))
    _log_untrusted_windows(motions)
    if arguments.quality:
        write_atomically(arguments.quality, results.format_quality_csv(motions))
    if arguments.plot and largest_window:
        save_plot(plot_motions(motions, *largest_window, recording.camera), arguments.plot)
    return 0


def _log_untrusted_windows(motions: list[Motion]) -> None:
    untrusted = [motion for motion in motions if motion.doubt]
    for motion in untrusted[:_MAX_WARNINGS]:
        log.warning("window %d cannot be trusted: %s", motion.window_id, motion.doubt)
    if remaining := untrusted[_MAX_WARNINGS:]:
        log.warning("%s cannot be trusted; --quality lists them all", format_count(len(remaining), "more window"))
