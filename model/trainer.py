"""Runs a network's training steps and maintains the exponential moving average (EMA) of its weights, which ships."""

from __future__ import annotations

import copy
from pathlib import Path

import torch
from torch import Tensor, nn

from signscout.model.muon import Muon, has_bfloat16
from signscout.model.networks import TRAINABLE_NETWORKS
from signscout.model.tasks import Batch, Task
from signscout.model.weights.legacy_formats import upgrade_checkpoint

_EMA_INTERVAL = 8
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Trainer:
    def __init__(self, task: Task, seed: int, initial_state: dict[str, Tensor] | None = None) -> None:
        torch.manual_seed(seed)
        self.task, self.step = task, 0
        torch.backends.cudnn.benchmark = True
        network = TRAINABLE_NETWORKS[task.network]()
        if initial_state:
            network.load_state_dict(upgrade_checkpoint(initial_state))
        self.network = network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.ema_network = copy.deepcopy(self.network).eval()
        first, *inner, last = (weight for weight in network.parameters() if weight.ndim > 1)
        adam_weights = [first, last, *(weight for weight in network.parameters() if weight.ndim == 1)]
        self._optimizers = [
            Muon(inner, 0.0, weight_decay=0.03),
            torch.optim.AdamW(adam_weights, 0.0, (0.9, 0.98), weight_decay=0.01, fused=True),
        ]
        self._components: list[nn.Module | torch.optim.Optimizer] = [self.network, self.ema_network, *self._optimizers]

    def train_step(self, batch: Batch, learning_rate: float) -> float:
        """Run one optimizer step on `batch` at `learning_rate`, and return the loss."""
        # No autocast on a GPU: kernel launches are the bottleneck there, and the LSTM would run in float16.
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(DEVICE)):
            output = self.network(batch[0].contiguous(memory_format=torch.channels_last)).float()
        loss = self.task.compute_loss(output, batch)
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.step()
        self.step += 1
        if self.step % _EMA_INTERVAL == 0:
            for averaged, latest in zip(self.ema_network.state_dict().values(), self.network.state_dict().values()):
                if latest.is_floating_point():
                    averaged.lerp_(latest, max(0.02, _EMA_INTERVAL / self.step))
        return loss.item()

    @torch.no_grad()
    def compute_accuracy(self, validation: list[Batch]) -> float:
        outputs = [self.ema_network(batch[0].to(DEVICE)).cpu() for batch in validation]
        return self.task.compute_accuracy(outputs, validation)

    def export_weights(self, directory: Path) -> None:
        weights = {key: value.cpu().contiguous() for key, value in self.ema_network.state_dict().items()}
        _save_atomically(weights, directory / f"{self.task.network}.pt")

    def save_state(self, path: Path) -> None:
        _save_atomically({"step": self.step, "parts": [component.state_dict() for component in self._components]}, path)

    def load_state(self, path: Path) -> None:
        saved = torch.load(path, map_location=DEVICE)
        self.step = saved["step"]
        for component, state in zip(self._components, saved["parts"]):
            component.load_state_dict(state)


def _save_atomically(document: object, path: Path) -> None:
    torch.save(document, path.with_suffix(".partial"))
    path.with_suffix(".partial").replace(path)
