"""Renders shaded colour patches under lights from warm to cool, for the demo and the tests.

python -m sensors.illuminant.simulate DIRECTORY
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from signscout.sensors.illuminant.colour import convert_to_rgb


def simulate_image(seed: int, size: tuple[int, int] = (96, 72)) -> tuple[np.ndarray, np.ndarray]:
    """Return a linear 16-bit image of `size` (width, height) for `seed`, and its light."""
    rng = np.random.default_rng(seed)
    warmth = rng.uniform(-0.4, 0.4)
    light = convert_to_rgb(np.array([0.4 - warmth, 0.7 + 1.3 * warmth]) + rng.normal(0, 0.015, 2))
    tints = rng.normal([0.15, 0, -0.15], 0.35, (6, 8, 3)) * rng.random((6, 8, 1))  # brownish, like real scenes
    reflectance = np.exp(tints - tints.max(axis=2, keepdims=True)) * rng.uniform(0.1, 0.9, (6, 8, 1))
    scene = cv2.resize(reflectance, size, interpolation=cv2.INTER_NEAREST)
    shading = cv2.resize(rng.uniform(0.4, 1, (9, 12)), size)[..., None] * rng.normal(1, 0.01, scene.shape)
    return (scene * shading * light / light.max() * 60_000).astype(np.uint16), light


def write_dataset(directory: Path, seeds: range, size: tuple[int, int] = (96, 72)) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    images, lights = zip(*(simulate_image(seed, size) for seed in seeds))
    for ordinal, image in enumerate(images, 1):
        cv2.imwrite(str(directory / f"{ordinal}.png"), image[..., ::-1])
    np.savetxt(directory / "gt.txt", lights, "%.8f")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--size", type=int, default=1, help="multiplier of the image count")
    arguments = parser.parse_args()
    write_dataset(arguments.directory / "train", range(60 * arguments.size), (320, 240))
    write_dataset(arguments.directory / "test", range(100 * arguments.size, 130 * arguments.size), (320, 240))
