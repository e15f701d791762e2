"""Degrades a batch of lines on the training device, so that each reuse of a rendered batch differs."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional

from signscout.pipeline.vision.crop import CAP_HEIGHT_PX, COLUMN_PX


class _LineSampler:
    """Samples seeded per-line values that broadcast against `lines` (N, 1, H, W). `x` and `y` are 0 at their centre."""

    def __init__(self, lines: Tensor, seed: int) -> None:
        self._lines, self._generator = lines, torch.Generator(lines.device).manual_seed(seed)
        self._count, _, self.height, self.width = lines.shape
        self.y = torch.arange(self.height, device=lines.device).view(1, 1, -1, 1) - (self.height - 1) / 2
        self.x = torch.arange(self.width, device=lines.device).view(1, 1, 1, -1) - (self.width - 1) / 2

    def uniform(self, low: float, high: float) -> Tensor:
        return self._lines.new_empty(self._count, 1, 1, 1).uniform_(low, high, generator=self._generator)

    def sample_bernoulli(self, probability: float) -> Tensor:
        return self._lines.new_empty(self._count, 1, 1, 1).bernoulli_(probability, generator=self._generator)

    def sample_sign(self) -> Tensor:
        return 1 - 2 * self.sample_bernoulli(0.5)

    def sample_white_noise(self, *shape: int) -> Tensor:
        return self._lines.new_empty(shape).normal_(generator=self._generator)

    def sample_smooth_noise(self, cell_height: int, cell_width: int) -> Tensor:
        coarse = self.sample_white_noise(1, self._count, self.height // cell_height + 2, self.width // cell_width + 2)
        # The lines are channels here, because CUDA's channels-last interpolation is parallel over channels.
        coarse = coarse.contiguous(memory_format=torch.channels_last)
        noise = functional.interpolate(coarse, (self.height, self.width), mode="bilinear", align_corners=True)
        return noise.contiguous().view(self._lines.shape)

    def sample_distance(self, angle: Tensor) -> Tensor:
        """Return each pixel's signed distance from a random straight line whose normal is at `angle`."""
        origin_x, origin_y = self.uniform(-self.width / 2.5, self.width / 2.5), self.uniform(-8, 8)
        return (self.x - origin_x) * angle.cos() + (self.y - origin_y) * angle.sin()


def _warp_lines(lines: Tensor, layout: Tensor, sampler: _LineSampler) -> tuple[Tensor, Tensor]:
    """Return `lines` with elastic noise, shear and a loose box's offset, tilt, taper and arc, and the new `layout`."""
    x, y, uniform, sample_bernoulli = sampler.x, sampler.y, sampler.uniform, sampler.sample_bernoulli
    elastic_px, is_loose, is_shifted = (
        sample_bernoulli(0.25) * uniform(0.2, 1.0),
        sample_bernoulli(0.1),
        sample_bernoulli(0.6),
    )
    ramp = x / (sampler.width / 2)
    tilt_and_arc_px = ramp * uniform(-3.5, 3.5) + (ramp**2 - 0.4) * uniform(-3, 3)
    offset_px = is_loose * tilt_and_arc_px + is_shifted * uniform(-1.2, 1.2)
    scale = 1 + is_loose * (ramp * uniform(-0.2, 0.2) + uniform(0.05, 0.25)) + is_shifted * uniform(-0.07, 0.1)
    shear = is_shifted * uniform(-0.08, 0.08) + sample_bernoulli(0.08) * uniform(-0.25, 0.35)
    source_x = x + elastic_px * sampler.sample_smooth_noise(11, 11) + y * shear + is_shifted * uniform(-1.5, 1.5)
    source_y = y * scale + offset_px + elastic_px * sampler.sample_smooth_noise(11, 11)
    grid = torch.stack([source_x[:, 0] / (sampler.width / 2), source_y[:, 0] / (sampler.height / 2)], 3)
    offset_px, scale = (field[:, 0, 0, COLUMN_PX // 2 :: COLUMN_PX].T for field in (offset_px, scale))
    occlusion, upside_down, middle, log_height = layout.unbind(2)
    targets = [occlusion, upside_down, (middle - offset_px / CAP_HEIGHT_PX) / scale, log_height - scale.log2()]
    return functional.grid_sample(lines, grid, padding_mode="border", align_corners=False), torch.stack(targets, 2)


def _add_wear(lines: Tensor, sampler: _LineSampler) -> Tensor:
    """Return `lines` with worn paint, dirt, scratches, and another line's bleed-through."""
    uniform, sample_bernoulli = sampler.uniform, sampler.sample_bernoulli
    background = (lines[:, :, :3] + lines[:, :, -3:]).mean((2, 3), keepdim=True) / 2
    texture = sampler.sample_smooth_noise(2, 2) + 0.6 * sampler.sample_smooth_noise(8, 12)
    wear_mask = ((texture - uniform(0.3, 1.1)) * 3).clamp(0, 1) * (sample_bernoulli(0.05) * uniform(0.4, 0.95))
    lines = lines + wear_mask * (background + sample_bernoulli(0.3) * uniform(-2, 2.5) - lines)
    angle = uniform(0, math.pi)
    has_scratch = sample_bernoulli(0.05) * (angle.sin() > 0.45)  # a near-vertical scratch would resemble 1 or I
    scratch_mask = (uniform(0.6, 1.6) - sampler.sample_distance(angle).abs()).clamp(0, 1) * has_scratch
    lines = lines + scratch_mask * (uniform(-2, 2.5) - lines)
    return lines + lines.roll((1, 11), (0, 2)).flip(3) * (sample_bernoulli(0.06) * uniform(-0.35, 0.35))


def _add_illumination(lines: Tensor, sampler: _LineSampler) -> Tensor:
    """Return `lines` under hard shadows, flicker bands, dappled light and glare."""
    uniform, sample_bernoulli = sampler.uniform, sampler.sample_bernoulli
    lines = lines * sampler.sample_sign()
    reflectance = lines - lines.amin((2, 3), keepdim=True) + uniform(0.2, 2.5)  # positive, as illumination scales it
    angle = torch.where(sample_bernoulli(0.45) > 0, math.pi / 2 + uniform(-0.15, 0.15), uniform(0, math.pi))
    distance = sampler.sample_distance(angle)
    shadow = (distance * (sampler.sample_sign() * uniform(0.5, 3))).sigmoid() * sample_bernoulli(0.07)
    bands = ((distance * uniform(0.1, 0.6)).sin() * uniform(1.5, 8)).sigmoid() * (
        sample_bernoulli(0.03) * uniform(0.4, 0.9)
    )
    patches = (sampler.sample_smooth_noise(12, 16) * uniform(3, 10)).sigmoid() * sample_bernoulli(0.02)
    lines = reflectance * (1 - uniform(0.25, 0.8) * shadow.maximum(bands).maximum(patches))
    glare = (sampler.sample_smooth_noise(16, 24) * 0.5 - 0.1).clamp(0, 0.8) * sample_bernoulli(0.04)
    return lines + glare * (lines.amax((2, 3), keepdim=True) * uniform(1, 1.6) - lines)


def _standardize_lines(lines: Tensor) -> Tensor:
    """Return `lines` with zero mean and about unit variance in their middle rows, like contrast.standardize_line."""
    deviation, mean = torch.std_mean(lines[:, :, 8:24], (2, 3), keepdim=True)
    return (lines - mean) / (deviation + 0.02)


def degrade_lines(lines: Tensor, layout: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """Return the standardized float32 `lines` (N, 1, 32, W) degraded, and their `layout` (W / 4, N, 4) to match."""
    sampler = _LineSampler(lines, seed)
    uniform, sample_bernoulli = sampler.uniform, sampler.sample_bernoulli
    lines, layout = _warp_lines(lines, layout, sampler)
    lines = _standardize_lines(_add_illumination(_add_wear(lines, sampler), sampler))
    overexposed = (lines * uniform(0.3, 1.3) + uniform(-0.5, 0.5)).tanh()
    lines = _standardize_lines(lines.lerp(overexposed, sample_bernoulli(0.15)))
    lines = lines + sampler.sample_white_noise(*lines.shape) * (uniform(0, 0.25) * sample_bernoulli(0.12))
    return (lines * (uniform(0.9, 1.02) * sampler.sample_sign())).clamp(-4, 4), layout
