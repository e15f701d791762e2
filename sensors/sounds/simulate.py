"""Simulates a data set for the demo and the tests: python -m sensors.sounds.simulate DIRECTORY [--seed N]

Sounds are spectra that glide and pulse. Their power is added to a site's varying background and to unlabelled sounds,
then passed through an echo, a microphone response, a logarithm and a fixed random network. So embeddings are not linear
in their sounds, and each class has several variants.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

_BANDS = np.arange(96)
_UNLABELLED_CLASSES = 8
_LAYER_WIDTH = 192


class _SoundClass(NamedTuple):
    variants: np.ndarray  # (variants, partials): the bands of each
    width: float
    glide: float
    pulse: float
    frames: float


class _Site(NamedTuple):
    """A recording site and its microphone."""

    background: np.ndarray
    gusts: np.ndarray
    response: np.ndarray
    echo: float
    frequencies: np.ndarray  # the relative frequency of each class


class SoundSimulator:
    def __init__(self, seed: int, frames: int = 24, dimensions: int = 48, old: int = 16, new: int = 13) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._frames, self._classes = frames, old + new
        self._sound_classes = [self._generate_class() for _ in range(old + new + _UNLABELLED_CLASSES)]
        self._frequencies = np.r_[
            rng.uniform(0.5, 1.5, old), rng.uniform(0.06, 0.14, new), np.full(_UNLABELLED_CLASSES, 0.2)
        ]
        self._input_weights = rng.normal(size=(len(_BANDS), _LAYER_WIDTH)) / len(_BANDS) ** 0.5
        self._previous_frame_weights = rng.normal(size=(len(_BANDS), _LAYER_WIDTH)) / len(_BANDS) ** 0.5 * 0.3
        self._output_weights = rng.normal(size=(_LAYER_WIDTH, dimensions)) / _LAYER_WIDTH**0.5

    def generate_sites(self, count: int, shift: float) -> list[_Site]:
        return [
            _Site(
                np.exp(0.5 * shift * self._generate_curve(8)),
                np.array([self._generate_curve(6) for _ in range(2)]),
                np.exp(0.4 * shift * self._generate_curve(5)),
                self._rng.uniform(0, 0.15 * shift),
                self._frequencies * self._rng.gamma(4, size=len(self._frequencies)),
            )
            for _ in range(count)
        ]

    def generate_scenes(self, count: int, sites: list[_Site]) -> tuple[np.ndarray, np.ndarray]:
        """Return embeddings and labels for `count` scenes. If `count` allows, each class is in at least three."""
        order = self._rng.permutation(count).tolist()
        required_classes = [[rank % self._classes] * (rank < 3 * self._classes) for rank in order]
        scenes = [self._generate_scene(sites[self._rng.integers(len(sites))], classes) for classes in required_classes]
        embeddings, labels = zip(*scenes)
        return np.array(embeddings, np.float32), np.array(labels, np.uint8)

    def _generate_curve(self, smoothness: float) -> np.ndarray:
        curve = gaussian_filter1d(self._rng.normal(size=len(_BANDS)), smoothness, mode="wrap")
        return curve / curve.std()

    def _generate_class(self) -> _SoundClass:
        rng = self._rng
        variants = np.tile(rng.uniform(3, len(_BANDS) - 3, 5), (int(rng.integers(1, 4)), 1))
        variants[:, :2] = rng.uniform(3, len(_BANDS) - 3, (len(variants), 2))
        return _SoundClass(variants, rng.uniform(0.6, 1.4), rng.normal(0, 1), rng.uniform(0, 0.6), rng.uniform(2, 11))

    def _generate_scene(self, site: _Site, required: list[int]) -> tuple[np.ndarray, np.ndarray]:
        rng, frames = self._rng, self._frames
        wind = lfilter([0.4], [1, -0.9], rng.normal(size=(frames, 2)), axis=0)
        power = site.background * np.exp(0.3 * wind @ site.gusts + 0.3 * rng.normal())
        labels = np.zeros((frames, len(self._sound_classes)), bool)
        probabilities = site.frequencies / site.frequencies.sum()
        for class_index in [*required, *rng.choice(len(probabilities), rng.poisson(frames / 5), p=probabilities)]:
            sound_class = self._sound_classes[class_index]
            length = 1 + round(rng.gamma(4, sound_class.frames / 4))
            start = int(rng.integers(-(length // 2), frames - length // 2))
            times = np.arange(max(start, 0), min(start + length, frames))
            age = (times - start + 0.5) / length
            bands = rng.choice(sound_class.variants) + rng.normal(0, 0.3) + sound_class.glide * (age[:, None] - 0.5)
            spectrum = np.exp(-0.5 * ((_BANDS - bands[..., None]) / sound_class.width) ** 2).sum(axis=1)
            pulse = 1 + sound_class.pulse * np.cos(2.1 * (times - start))
            loudness = rng.lognormal(2.3, 0.5) * np.exp(-0.7 * age) * pulse
            power[times] += loudness[:, None] * spectrum
            labels[times, class_index] = True
        power = lfilter([1], [1, -site.echo], power, axis=0) * rng.gamma(6, 1 / 6, power.shape)
        levels = np.log(power * site.response + 0.3)
        levels -= levels.mean(axis=1, keepdims=True)
        previous = np.r_[levels[:1], levels[:-1]]
        activations = np.maximum(levels @ self._input_weights + previous @ self._previous_frame_weights + 0.3, 0)
        return activations @ self._output_weights, labels[:, : self._classes]


def write_dataset(
    directory: Path, simulator: SoundSimulator, train_count: int, unseen_count: int, familiar_count: int = 144
) -> None:
    """Write nightwatch_data/, and truth.npz with the test labels and the `public` and `final` scene masks."""
    training_sites, unseen_sites = simulator.generate_sites(8, 1.0), simulator.generate_sites(6, 1.5)
    embeddings, labels = simulator.generate_scenes(train_count, training_sites)
    familiar = simulator.generate_scenes(familiar_count, training_sites)
    tests, truth = map(np.concatenate, zip(familiar, simulator.generate_scenes(unseen_count, unseen_sites)))
    order = np.random.default_rng(0).permutation(len(tests))
    data = directory / "nightwatch_data"
    data.mkdir(parents=True, exist_ok=True)
    np.save(data / "train_embeddings.npy", embeddings)
    np.save(data / "train_labels.npy", labels)
    np.save(data / "test_embeddings.npy", tests[order])
    np.save(data / "test_scene_ids.npy", [f"night-{class_index:03}" for class_index in range(len(tests))])
    is_familiar = order < familiar_count
    np.savez_compressed(directory / "truth.npz", labels=truth[order], public=is_familiar, final=~is_familiar)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=int, default=1, help="multiplier of the scene count")
    arguments = parser.parse_args()
    simulator = SoundSimulator(arguments.seed)
    write_dataset(arguments.directory, simulator, train_count=720 * arguments.size, unseen_count=216 * arguments.size)
