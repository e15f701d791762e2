"""Finds PaddleOCR's ONNX detector and recognizer in a directory, and the recognizer's alphabet.

PaddlePaddle publishes each network as a directory with inference.onnx and inference.yml, which holds the alphabet.
RapidOCR has one file per network, with the alphabet in its ONNX metadata.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from signscout.formats.extras import require_extra
from signscout.pipeline.errors import InputError
from signscout.pipeline.vision.interface import Networks
from signscout.pipeline.vision.paddle import DetectorThresholds, PaddleDetector, build_paddle_stage
from signscout.pipeline.vision.runtime import create_onnx_session

_ROLE_BY_OUTPUT_RANK = {4: "detector", 3: "recognizer"}  # a direction classifier has rank 2, and is ignored


def add_paddle_networks(base_networks: Networks, directory: Path, threads: int) -> Networks:
    """Return `base_networks`, which run first, supplemented by the PaddleOCR networks in `directory`."""
    sessions: dict[str, tuple[Path, Any]] = {}
    for path in find_onnx_files(directory):
        try:
            session = create_onnx_session(path.read_bytes(), threads, optimised=False)
        except Exception as error:  # onnxruntime's exceptions have no narrower common base class
            if re.search("Unsupported model IR version|Opset \\d+ is under development", str(error)):
                raise InputError(f"{path} needs a newer onnxruntime; upgrade pip, and then onnxruntime") from error
            raise InputError(f"{path} is damaged, or is no ONNX network") from error
        shape = session.get_inputs()[0].shape
        if (
            len(shape) == 4
            and shape[1] == 3
            and (role := _ROLE_BY_OUTPUT_RANK.get(len(session.get_outputs()[0].shape)))
        ):
            if role in sessions:
                raise InputError(f"{directory} has two {role}s, {sessions[role][0]} and {path}; keep one")
            sessions[role] = path, session
    if not sessions:
        raise InputError(f"{directory} lacks the weights: no signscout weights, and no ONNX detector or recognizer")
    networks = base_networks
    if "detector" in sessions:
        detector, thresholds = sessions["detector"][1], _load_thresholds(sessions["detector"][0])
        networks = networks._replace(
            detector=lambda effort, stats: PaddleDetector(
                detector, thresholds, base_networks.detector(effort, stats), effort, stats
            )
        )
    if "recognizer" in sessions:
        stage = build_paddle_stage(sessions["recognizer"][1], _load_alphabet(*sessions["recognizer"]))
        networks = networks._replace(build_stages=lambda effort: [*base_networks.build_stages(effort), stage])
    return networks


def find_onnx_files(directory: Path) -> list[Path]:
    return sorted([*directory.glob("*.onnx"), *directory.glob("*/*.onnx")])


def _load_thresholds(path: Path) -> DetectorThresholds:
    """Return the thresholds in the inference.yml beside the detector `path`, or the defaults if there is none."""
    config_path = path.with_name("inference.yml")
    config = _read_postprocess_config(config_path) if config_path.exists() else {}
    try:
        return DetectorThresholds(
            **{name: float(config[name]) for name in DetectorThresholds._fields if name in config}
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{config_path} has a threshold in PostProcess that is not a number") from error


def _load_alphabet(path: Path, session: Any) -> list[str]:
    """Return the text of each class of the recognizer `session`: the CTC blank, the dictionary, then the space."""
    embedded_dictionary = session.get_modelmeta().custom_metadata_map.get("character")
    dictionary = embedded_dictionary.rstrip("\n").split("\n") if embedded_dictionary else _read_yaml_dictionary(path)
    alphabet = ["", *dictionary, " "]
    class_count = session.get_outputs()[0].shape[-1]
    if isinstance(class_count, int) and class_count != len(alphabet):
        raise InputError(f"{path} has {class_count} classes, but its alphabet gives {len(alphabet)}")
    return alphabet


def _read_yaml_dictionary(path: Path) -> list[str]:
    config_path = path.with_name("inference.yml")
    if not config_path.exists():
        raise InputError(f"{path} holds no alphabet; put the inference.yml that was published with it beside it")
    if not (dictionary := _read_postprocess_config(config_path).get("character_dict")):
        raise InputError(f"{config_path} has no PostProcess.character_dict")
    return list(dictionary)


def _read_postprocess_config(config_path: Path) -> dict[str, Any]:
    with require_extra("paddle", f"reading {config_path}"):
        import yaml
    try:
        # The base loader keeps every entry a string; the default resolvers would convert `~`, `=` and digits.
        loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
        return dict(yaml.load(config_path.read_bytes(), loader)["PostProcess"])
    except (yaml.YAMLError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{config_path} has no valid PostProcess section") from error
