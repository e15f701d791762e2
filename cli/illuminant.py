"""Estimate the colour of the light in linear images: 16-bit PNG, 16-bit or float TIFF, or camera raw files.

Line n of the output is the r g b of image n. A directory is read in natural order: 1.png, 2.png ... 10.png.
A raw file also gets white-balance gains, a colour temperature and the angle to its as-shot white balance.

examples:
  signscout illuminant challenge/ --cube -o estimates.txt
  signscout illuminant challenge/ --cube --truth gt.txt --plot errors.png
  signscout illuminant DJI_0001.DNG --json --corrected balanced/
  signscout illuminant photos/ --model any --save-model camera.model     # needs 20 images or more
  signscout illuminant train DIR -o camera.model     # see train --help
"""

from __future__ import annotations

import argparse
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from signscout.cli.options import create_parser, parse_non_negative, parse_positive
from signscout.cli.sensors import add_plot_option, add_run_options, check_outputs, open_progress_bar, save_plot
from signscout.formats.files import create_directory, write_atomically
from signscout.pipeline.errors import InputError

if TYPE_CHECKING:
    from signscout.sensors.illuminant.preprocessing import PreprocessingOptions
    from signscout.sensors.illuminant.selection import EstimatorSelector

_TRAIN_DESCRIPTION = """Train a model on 9 to 5,000 images with known lights, and print its cross-validated errors.

example:
  signscout illuminant train photos/ --black-level 256 -o camera.model
"""
log = logging.getLogger("signscout")


def main(argv: list[str]) -> int:
    if argv[:1] == ["train"]:
        return _run_train(_parse_train_arguments(argv[1:]))
    return _run_estimate(_parse_estimate_arguments(argv))


def _parse_estimate_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("illuminant", __doc__)
    add = parser.add_argument
    add("images", type=Path, nargs="+", metavar="IMAGE", help="an image, or a directory of images")
    add("-o", "--output", type=Path, metavar="FILE", help="write the estimates here (default: standard output)")
    model_help = "cube (for a Canon EOS 550D), any (for any camera), or a file from `train` or --save-model"
    add("--model", help=f"{model_help}. Default: any for other cameras' raw files, otherwise cube")
    add_exclusive = parser.add_mutually_exclusive_group().add_argument
    add_exclusive("--save-model", type=Path, metavar="FILE", help="with --model any, save the camera's calibration")
    add_exclusive("--alone", action="store_true", help="with --model any, do not calibrate the camera")
    add("--truth", type=Path, metavar="FILE", help="print the errors against these lights, one r g b line per image")
    add("--json", action="store_true", help="write JSON, with each estimate's uncertainty")
    add("--corrected", type=Path, metavar="DIR", help="write white-balanced previews to this directory")
    add_plot_option(parser, "the estimates' chromaticities and errors")
    _add_shared_options(parser)
    return parser.parse_intermixed_args(argv)


def _parse_train_arguments(argv: list[str]) -> argparse.Namespace:
    parser = create_parser("illuminant train", _TRAIN_DESCRIPTION)
    add = parser.add_argument
    add("dataset", type=Path, metavar="DIR", help="images and their gt.txt, or an .npz of `images` and `truth`")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the model file to write")
    add("--truth", type=Path, metavar="FILE", help="the true lights, one r g b line per image (default: DIR/gt.txt)")
    _add_shared_options(parser)
    return parser.parse_args(argv)


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    add_run_options(parser)
    add = parser.add_argument_group("preprocessing", "these levels override a raw file's metadata").add_argument
    add("--cube", action="store_true", help="use Cube+'s black level (2048) and saturation, and mask its SpyderCube")
    add("--black-level", type=parse_non_negative, metavar="N", help="subtract this value from every pixel")
    add("--saturation", type=parse_positive, metavar="N", help="ignore pixels whose stored value is N or more")
    add("--mask", type=Path, metavar="IMAGE", help="ignore pixels where this image, resized to fit, is black")


def _build_preprocessing(arguments: argparse.Namespace) -> PreprocessingOptions:
    from signscout.sensors.illuminant.photos import read_mask
    from signscout.sensors.illuminant.preprocessing import PreprocessingOptions

    mask = read_mask(arguments.mask) if arguments.mask else None
    return PreprocessingOptions(arguments.black_level, arguments.saturation, mask, arguments.cube)


def _list_photos(inputs: list[Path], mask: Path | None) -> list[Path]:
    from signscout.sensors.illuminant.photos import list_photos

    paths = list_photos(inputs, mask)
    if paths != inputs and len(inputs) == 1 and all(path.stem.isdecimal() for path in paths):
        for line, path in enumerate(paths, 1):
            if int(path.stem) != int(paths[0].stem) + line - 1:
                log.warning("the numbered file names have a gap or a duplicate: line %d is %s", line, path.name)
                break
    return paths


def _run_estimate(arguments: argparse.Namespace) -> int:
    import numpy as np

    from signscout.sensors.illuminant.colour import compute_errors_deg, summarize_errors
    from signscout.sensors.illuminant.corrected import encode_corrected_png
    from signscout.sensors.illuminant.photos import read_truth
    from signscout.sensors.illuminant.selection import EstimatorSelector
    from signscout.sensors.illuminant.white_balance import compute_white_balance

    if arguments.plot:
        from signscout.sensors.illuminant.plot import plot_estimates

    paths, preprocessing = _list_photos(arguments.images, arguments.mask), _build_preprocessing(arguments)
    truth = read_truth(arguments.truth, len(paths)) if arguments.truth else None
    selector = EstimatorSelector(paths, preprocessing, arguments.model, not arguments.alone)
    if arguments.save_model:
        _check_single_camera(selector)
    preview_paths = [arguments.corrected / f"{path.stem}.png" for path in paths] if arguments.corrected else []
    if preview_paths:
        create_directory(arguments.corrected)
    inputs = [*paths, arguments.truth, arguments.mask, arguments.model and Path(arguments.model)]
    check_outputs([arguments.output, arguments.plot, arguments.save_model, *preview_paths], inputs, arguments.force)

    rows, estimates = [], []
    with open_progress_bar(arguments) as progress:
        selector.calibrate(lambda fraction: progress(fraction / 2))
        for index, path in enumerate(paths):
            photo = selector.load_photo(path, with_pixels=bool(preview_paths))
            light, uncertainty = selector.select_estimator(path).estimate(photo.samples)
            estimates.append(light)
            row = {"image": str(path), "model": selector.models[path], "rgb": light.round(8).tolist()}
            rows.append({**row, "uncertainty_deg": round(uncertainty, 3), "calibrated": path in selector.calibrations})
            if photo.camera:
                balance = compute_white_balance(light, photo.camera)
                rows[-1].update(balance._asdict())
                if not arguments.json and not arguments.quiet:  # stdout has only one r g b line per image
                    log.info("%s: %s", path, balance)
            if preview_paths:
                write_atomically(preview_paths[index], encode_corrected_png(photo, light))
            progress(1 - (1 - (index + 1) / len(paths)) / (2 if selector.calibrations else 1))
    for line in () if arguments.quiet else selector.describe_calibrations():
        log.info("%s", line)
    if arguments.save_model:
        next(iter(selector.calibrations.values())).save(arguments.save_model)

    lights = np.array(estimates)
    errors = None if truth is None else compute_errors_deg(truth, lights)
    statistics = None if errors is None else summarize_errors(errors)
    if arguments.json:
        text = _format_json(rows, [] if errors is None else errors.tolist(), statistics)
    else:
        text = "".join("{:.8g} {:.8g} {:.8g}\n".format(*light) for light in lights)
    if arguments.output:
        write_atomically(arguments.output, text)
    elif arguments.json or not statistics:
        print(text, end="")
    if statistics and (arguments.output or not arguments.json):
        print(_format_statistics(statistics))
    if arguments.plot:
        save_plot(plot_estimates(lights, truth), arguments.plot)
    return 0


def _check_single_camera(selector: EstimatorSelector) -> None:
    from signscout.sensors.illuminant.calibration import MIN_IMAGES

    if not selector.paths_by_camera:
        raise InputError(f"--save-model needs --model any, and {MIN_IMAGES} images or more")
    if len(selector.paths_by_camera) > 1:
        cameras = ", ".join(camera or "an unnamed camera" for camera in selector.paths_by_camera)
        raise InputError(f"--save-model needs images from one camera, got several: {cameras}")


def _format_json(rows: list[dict], errors: list[float], statistics: dict | None) -> str:
    for row, error in zip(rows, errors):
        row["error_deg"] = round(error, 3)
    return json.dumps({"format": 1, "estimates": rows, "errors_deg": statistics}, indent=1) + "\n"


def _format_statistics(statistics: dict[str, float]) -> str:
    return "  ".join(f"{name} {value:.3f}" for name, value in statistics.items())


def _run_train(arguments: argparse.Namespace) -> int:
    from signscout.sensors.illuminant.colour import summarize_errors
    from signscout.sensors.illuminant.photos import read_photo, read_thumbnails, read_truth
    from signscout.sensors.illuminant.training import FOLDS, train_model

    preprocessing, truth_file = _build_preprocessing(arguments), arguments.truth or arguments.dataset / "gt.txt"
    if arguments.dataset.suffix == ".npz":
        paths, (images, truth) = [arguments.dataset], read_thumbnails(arguments.dataset, preprocessing)
    else:
        paths = _list_photos([arguments.dataset], arguments.mask)
        images, truth = (read_photo(path, preprocessing).samples for path in paths), read_truth(truth_file, len(paths))
    check_outputs([arguments.output], [*paths, truth_file, arguments.mask], arguments.force)
    with open_progress_bar(arguments) as progress:
        model, errors = train_model(images, truth, progress)
    model.save(arguments.output)
    print(f"{FOLDS}-fold cross-validation on {len(truth)} pictures: {_format_statistics(summarize_errors(errors))}")
    return 0
