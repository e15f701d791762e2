"""A trained model, its file format, and prediction by rounds of refinement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from signscout.pipeline.errors import InputError
from signscout.sensors.arrays import Shapes, convert_read_errors, read_model, write_model
from signscout.sensors.sounds.adaptation import adapt_scenes, split_into_groups, subtract_backgrounds
from signscout.sensors.sounds.data import validate_embeddings
from signscout.sensors.sounds.features import FEATURE_COUNT, extract_features
from signscout.sensors.sounds.network import Network
from signscout.sensors.sounds.templates import VARIATIONS, Templates

BASE_MODEL_ROUND = 3  # by this round, counted from 0, the correction of the microphone has converged
_MAX_Z_SCORE = 30  # in standard deviations; a larger outlier would dominate the scenes pooled with it
_FORMAT = 2  # format 1 lacks `pooling`, and always pools
# The array names in model files. Those of a network end in Network's field names.
_ALIASES = {"phase_fractions": "phase_shares", "cooccurrence": "company", "priors": "shares", "event_counts": "events"}
_TEMPLATE_NAMES = [_ALIASES.get(name, name) for name in Templates._fields]
_NETWORK_NAMES = ("judges", "listeners")
_SHAPES: Shapes = {
    "centre": ("inputs",),
    "projection": ("inputs", "dimensions"),
    "means": ("classes", "dimensions"),
    "variations": ("classes", VARIATIONS, "dimensions"),
    "phases": ("phases", "dimensions"),
    "phase_shares": ("phases",),
    "noise": (2, "dimensions", "dimensions"),
    "backgrounds": ("dimensions + 1", "dimensions"),
    "company": (2, "classes", "classes"),
    "shares": (2, "classes"),
    "events": ("classes",),
    "durations": ("classes",),
    "judges_first": ("rounds", "folds", FEATURE_COUNT + 1, "width"),
    "judges_blocks": ("rounds", "folds", "depth", 3, "width + 1", "width"),
    "judges_last": ("rounds", "folds", "width + 1", 1),
    "listeners_first": ("listeners", "dimensions + 1", "base width"),
    "listeners_blocks": ("listeners", "base depth", 3, "base width + 1", "base width"),
    "listeners_last": ("listeners", "base width + 1", "classes"),
    "blend": ("rounds + 2",),
}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The parameters that `fit` learned. Only `save` and `load` are public."""

    centre: np.ndarray
    projection: np.ndarray
    templates: Templates
    stackers: Network  # stacked by round, then by fold
    base_models: Network  # stacked by fold; a quick model has none
    blend: np.ndarray  # the weights of each round's logits and the base models', then a bias
    pooling: bool  # whether scenes are adapted together

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        stored = read_model(Path(path), "sounds", {1: _SHAPES, _FORMAT: {**_SHAPES, "pooling": ()}})
        arrays = {name: array.astype(np.float32) for name, array in stored.items()}
        templates = Templates(*(arrays[name] for name in _TEMPLATE_NAMES))
        stackers, base_models = (
            Network(*(arrays[f"{prefix}_{name}"] for name in Network._fields)) for prefix in _NETWORK_NAMES
        )
        pooling = bool(arrays.get("pooling", True))
        model = cls(arrays["centre"], arrays["projection"], templates, stackers, base_models, arrays["blend"], pooling)
        with convert_read_errors(f"the model {path}"), np.errstate(all="ignore"):  # inconsistent arrays fail here
            if not np.isfinite(predict(model, np.tile(model.centre, (2, 1)))).all():
                raise ValueError("it is damaged")
        return model

    def save(self, path: str | PathLike[str]) -> None:
        arrays = {"centre": self.centre, "projection": self.projection, "blend": self.blend}
        arrays["pooling"] = np.array(int(self.pooling))
        arrays |= dict(zip(_TEMPLATE_NAMES, self.templates))
        for prefix, networks in zip(_NETWORK_NAMES, (self.stackers, self.base_models)):
            arrays |= {f"{prefix}_{name}": array for name, array in networks._asdict().items()}
        write_model(Path(path), "sounds", _FORMAT, arrays)


def predict(model: Model, embeddings: ArrayLike, *, progress: Callable[[float], None] = lambda _: None) -> np.ndarray:
    """Return class probabilities (scenes, frames, classes) for `embeddings`, or (frames, classes) for one scene.

    If training chose pooling, scenes that are passed together are used to estimate their microphones.
    """
    inputs = np.asarray(embeddings)
    scenes = validate_embeddings(inputs[None] if inputs.ndim == 2 else inputs, "the embeddings")
    if scenes.shape[2] != len(model.centre):
        raise InputError(f"the embeddings have {scenes.shape[2]} dimensions, but the model has {len(model.centre)}")
    probabilities = np.empty((*scenes.shape[:2], len(model.templates.means)), np.float32)
    adapt = adapt_scenes if model.pooling else subtract_backgrounds
    for group in split_into_groups(np.arange(len(scenes))):
        standardised_scenes = standardise_scenes(scenes[group], model.centre, model.projection)
        logits = compute_prior_logits(standardised_scenes, model.templates)
        base_logits, round_logits = np.zeros_like(logits), []
        for round_index, stackers in enumerate(model.stackers.unstack_networks()):
            adapted = adapt(standardised_scenes, expit(logits), model.templates)
            features = extract_features(adapted, logits, base_logits, model.templates)
            logits = np.mean([compute_stacker_logits(fold, features) for fold in stackers.unstack_networks()], axis=0)
            round_logits.append(logits)
            if round_index == BASE_MODEL_ROUND and (base_models := model.base_models.unstack_networks()):
                base_logits = np.mean([compute_base_model_logits(fold, adapted.scenes) for fold in base_models], axis=0)
            progress((group[0] + len(group) * (round_index + 1) / len(model.stackers.first)) / len(scenes))
        probabilities[group] = expit(blend_logits([*round_logits, base_logits], model.blend))
    return probabilities[0] if inputs.ndim == 2 else probabilities


def standardise_scenes(scenes: np.ndarray, centre: np.ndarray, projection: np.ndarray) -> np.ndarray:
    return ((scenes.astype(float) - centre) @ projection).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE).astype(np.float32)


def compute_prior_logits(scenes: np.ndarray, templates: Templates) -> np.ndarray:
    return np.tile(logit(templates.priors[0]), (*scenes.shape[:2], 1))


def compute_stacker_logits(stacker: Network, features: np.ndarray) -> np.ndarray:
    logits = stacker.compute_logits(features.reshape(len(features), -1, FEATURE_COUNT))
    return logits.reshape(features.shape[:3]).swapaxes(0, 1)


def compute_base_model_logits(base_model: Network, scenes: np.ndarray) -> np.ndarray:
    return base_model.compute_logits(scenes.swapaxes(0, 1)).swapaxes(0, 1)


def blend_logits(round_logits: Sequence[np.ndarray], blend: np.ndarray) -> np.ndarray:
    return np.tensordot(blend[:-1], round_logits, 1) + blend[-1]
