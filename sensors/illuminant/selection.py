"""Selects the estimator for each image of a run. With `any`, each camera that has enough images is calibrated."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from signscout.pipeline.errors import InputError
from signscout.sensors.illuminant.calibration import (
    MAX_IMAGES_USED,
    MIN_IMAGES,
    Calibration,
    calibrate,
    select_evenly_spaced,
)
from signscout.sensors.illuminant.estimator import Estimator, load_estimator
from signscout.sensors.illuminant.exif import read_camera_name
from signscout.sensors.illuminant.photos import Photo, choose_default_model, read_photo
from signscout.sensors.illuminant.preprocessing import PreprocessingOptions

log = logging.getLogger("signscout")


class EstimatorSelector:
    def __init__(
        self, paths: Sequence[Path], preprocessing: PreprocessingOptions, model: str | None, should_calibrate: bool
    ) -> None:
        self._preprocessing = preprocessing
        self._load_estimator, self._read_camera_name = cache(load_estimator), cache(read_camera_name)
        self.models = {path: model or choose_default_model(path) for path in paths}
        self._photo_cache: dict[Path, Photo] = {}  # pixels dropped
        self.calibrations: dict[Path, Calibration] = {}
        paths_by_camera = defaultdict(list)
        any_model_paths = [path for path, name in self.models.items() if name == "any"]
        for path in any_model_paths if should_calibrate and len(any_model_paths) >= MIN_IMAGES else ():
            paths_by_camera[self._read_camera_name(path)].append(path)
        self.paths_by_camera = dict(paths_by_camera)

    def calibrate(self, progress: Callable[[float], None]) -> None:
        eligible = {camera: paths for camera, paths in self.paths_by_camera.items() if len(paths) >= MIN_IMAGES}
        selected = {
            camera: [paths[index] for index in select_evenly_spaced(len(paths), MAX_IMAGES_USED)]
            for camera, paths in eligible.items()
        }
        for camera, paths in selected.items():
            for path in paths:
                self._photo_cache[path] = read_photo(path, self._preprocessing).drop_pixels()
                progress(len(self._photo_cache) / sum(map(len, selected.values())))
            calibration = calibrate([self._photo_cache[path].samples for path in paths], camera)
            self.calibrations |= dict.fromkeys(eligible[camera], calibration)

    def describe_calibrations(self) -> list[str]:
        lines = []
        for camera, paths in self.paths_by_camera.items():
            subject = f"the {len(paths)} images of {camera or 'an unnamed camera'}"
            if not (calibration := self.calibrations.get(paths[0])):
                lines.append(f"{subject} are too few to calibrate it, so each is estimated independently")
            elif calibration.locus_weight:
                lines.append(f"calibrated on {subject}, without labels")
            else:
                lines.append(f"the lights in {subject} do not lie near a line, so they are not pooled")
        return lines

    def load_photo(self, path: Path, with_pixels: bool) -> Photo:
        is_cached = path in self._photo_cache and not with_pixels
        return self._photo_cache[path] if is_cached else read_photo(path, self._preprocessing)

    def select_estimator(self, path: Path) -> Estimator:
        model = self.calibrations.get(path) or self._load_estimator(self.models[path])
        if isinstance(model, Calibration) and model.camera and self._read_camera_name(path) not in ("", model.camera):
            camera = self._read_camera_name(path)
            raise InputError(f"{path} is from {camera}, but {self.models[path]} is for {model.camera}")
        return model
