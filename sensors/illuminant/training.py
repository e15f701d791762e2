"""Trains a model of one camera on images with known lights."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import fft
from scipy.optimize import minimize

from signscout.pipeline.errors import InputError
from signscout.sensors.illuminant.colour import compute_errors_deg, convert_to_uv
from signscout.sensors.illuminant.features import BINS, CHANNELS, Features, Grid, extract_features
from signscout.sensors.illuminant.model import Model
from signscout.sensors.illuminant.preprocessing import PixelSample

FOLDS = 3
MIN_IMAGES, MAX_IMAGES = 9, 5000
_MAX_AXES = 96
_RIDGE = 0.05
# Weights of the smoothness penalties. Higher values overfit less with few images, and underfit with many.
_FILTER_ROUGHNESS, _PRIOR_ROUGHNESS = 0.45, 0.09
_MAX_EVALUATIONS = 30


def train_model(
    images: Iterable[list[PixelSample]], truth: np.ndarray, progress: Callable[[float], None]
) -> tuple[Model, np.ndarray]:
    """Return the model trained on `images` and their lights `truth`, and each image's cross-validated error."""
    if not MIN_IMAGES <= len(truth) <= MAX_IMAGES:
        raise InputError(f"training needs {MIN_IMAGES} to {MAX_IMAGES:,} images, got {len(truth):,}")
    lights, features = convert_to_uv(truth), []
    grid = Grid.fit(lights)
    for samples in images:
        features.append(extract_features(samples, grid))
        progress(len(features) / len(truth) / 2)
    stacked = Features(*map(np.array, zip(*features)))
    folds, estimates = np.arange(len(truth)) % FOLDS, np.empty_like(truth)
    for fold in range(FOLDS):
        model = _fit_model(Features(*(array[folds != fold] for array in stacked)), lights[folds != fold], grid)
        estimates[folds == fold] = [model.predict(image_features).rgb for image_features in features[fold::FOLDS]]
        progress(0.5 + (fold + 1) / (FOLDS + 1) / 2)
    return _fit_model(stacked, lights, grid), compute_errors_deg(truth, estimates)


def _fit_model(features: Features, lights: np.ndarray, grid: Grid) -> Model:
    axes = _compute_principal_axes(features.descriptor)
    examples = features.descriptor @ axes
    squares = (examples**2).sum(axis=1)
    distances = np.maximum(squares[:, None] + squares - 2 * examples @ examples.T, 0)
    filters = _fit_filters(features.histograms, grid.convert_to_bins(lights))
    bandwidth = np.array(np.median(distances) + 1e-3)
    stored_grid = np.r_[grid.corner, grid.step]
    model = Model(stored_grid, filters, axes, examples, features.initial_uv, lights, lights, bandwidth)
    kernel = model.compute_kernel(distances, features.initial_uv) + _RIDGE * np.eye(len(lights))
    return model._replace(duals=np.linalg.solve(kernel, lights - lights.mean(axis=0)))


def _compute_principal_axes(descriptors: np.ndarray) -> np.ndarray:
    is_varying = descriptors.std(axis=0) > 1e-3  # empty bins become zeros, which compress well
    centred = (descriptors - descriptors.mean(axis=0)) * is_varying
    eigenvalues, eigenvectors = np.linalg.eigh(centred @ centred.T)
    axis_count = min(_MAX_AXES, max(1, (eigenvalues > 1e-4).sum()))
    return centred.T @ (eigenvectors[:, -axis_count:] / np.sqrt(np.maximum(eigenvalues[-axis_count:], 1e-4)))


def _fit_filters(histograms: np.ndarray, true_bins: np.ndarray) -> np.ndarray:
    """Return filters that score `true_bins` highest for `histograms`, by logistic regression over the candidates.

    The problem is convex, and well conditioned in the Fourier domain.
    """
    count, spectra = len(true_bins), fft.rfft2(histograms)
    interpolation = np.maximum(1 - np.abs(np.arange(BINS) - true_bins[..., None]), 0).astype(np.float32)
    targets = interpolation[:, 0, :, None] * interpolation[:, 1, None, :]
    laplacian = 4 * np.sin(np.pi * np.fft.fftfreq(BINS)) ** 2
    roughness = laplacian[:, None] + laplacian[: BINS // 2 + 1] + 0.01
    penalty = np.multiply.outer([_FILTER_ROUGHNESS] * CHANNELS + [_PRIOR_ROUGHNESS], roughness) / count
    power = np.r_[(np.abs(spectra) ** 2).mean(axis=0), [np.ones_like(roughness)]] / BINS**2
    scale = (1 / np.sqrt(penalty + 0.3 * power)).astype(np.float32)

    def compute_spectra(values: np.ndarray) -> np.ndarray:
        return fft.rfft2(values.reshape(-1, BINS, BINS).astype(np.float32)) * scale

    def compute_loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        filters = compute_spectra(values)
        scores = fft.irfft2(sum((spectra[:, channel] * filters[channel] for channel in range(CHANNELS)), filters[-1]))
        scores -= scores.max(axis=(1, 2), keepdims=True)
        odds = np.exp(scores)
        totals = odds.sum(axis=(1, 2), keepdims=True)
        residuals = fft.rfft2(odds / totals - targets).conj()
        gradients = np.conj(
            [*((spectra[:, channel] * residuals).mean(axis=0) for channel in range(CHANNELS)), residuals.mean(axis=0)]
        )
        roughness_loss = (fft.irfft2(filters * np.sqrt(penalty)) ** 2).sum() / 2
        value = (np.log(totals).sum() - (scores * targets).sum()) / count + roughness_loss
        return value, fft.irfft2((gradients + penalty * filters) * scale).ravel()

    start = np.zeros((CHANNELS + 1) * BINS**2)
    result = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options={"maxfun": _MAX_EVALUATIONS})
    return fft.irfft2(compute_spectra(result.x))
