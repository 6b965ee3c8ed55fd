"""The optimisation loop of every network, with checkpoints."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from frame.cases import Lesson
from frame.errors import InputError
from frame.networks.lessons import Example
from frame.networks.muon import Muon
from frame.networks.network import Design, Network
from frame.networks.saving import restore_module, save_module

_LEARNING_RATE, _FINE_TUNING_RATE = 5e-3, 3e-4
_CHECKPOINT_SECONDS = 30
# In the last part of training, normalisation uses the statistics that it will use in service.
_FREEZE_NORMS_AT = 0.7

Draw = Callable[[np.random.Generator, Design], Example]
Forward = Callable[[Tensor], Tensor]


def train(name: str, design: Design, draw: Draw, lesson: Lesson, batch: int) -> None:
    """Train and save as `name`, going on from a checkpoint if there is one.

    A network of that name in the lesson's `start` is fine-tuned, and keeps its own design.
    """
    if lesson.weights.find(name):
        return
    torch.manual_seed(lesson.seed)
    tuning = bool(lesson.start and lesson.start.find(name))
    network = Network.load(lesson.start, name).copy() if lesson.start and tuning else Network(design)

    def loss_of(rng: np.random.Generator, forward: Forward) -> Tensor:
        examples = [draw(rng, network.design) for _ in range(batch)]
        maps = forward(torch.stack([example.crop for example in examples]))
        return torch.stack([example.loss(own) for example, own in zip(examples, maps, strict=True)]).mean()

    # On a level two voxels deep, oneDNN's bfloat16 kernel gradients are garbage.
    deep_enough = min(network.design.shape) >> len(network.design.widths) >= 3
    optimise(name, network.module, asdict(network.design), loss_of, lesson, tuning=tuning, bfloat16=deep_enough)


def optimise(
    name: str,
    module: nn.Module,
    settings: Mapping[str, Any],
    loss_of: Callable[[np.random.Generator, Forward], Tensor],
    lesson: Lesson,
    *,
    tuning: bool = False,
    bfloat16: bool = True,
) -> None:
    """Train `module` for the lesson's time or steps, from a checkpoint if there is one, and save it as `name`.

    `loss_of` draws a batch and puts it through the function that it is given. Matrices named `kernel` are
    trained by Muon, and the rest by AdamW. `tuning` lowers the rate and freezes the norms.
    `bfloat16` allows that precision where it is quick; no feature map may then be under three voxels deep.
    """
    spent = lesson.clock()
    checkpoint, first, before = f"{name}.checkpoint", 0, 0.0
    if lesson.weights.find(checkpoint):
        restore_module(module, lesson.weights.load(checkpoint, lambda arrays, _: arrays))
        first, before = lesson.weights.load(f"{checkpoint}.step", lambda _, at: (at["step"], at["done"]))
    module.to(lesson.device)
    kernels = [value for key, value in module.named_parameters() if key.endswith("kernel")]
    others = [value for key, value in module.named_parameters() if not key.endswith("kernel")]
    rate, bfloat16 = _FINE_TUNING_RATE if tuning else _LEARNING_RATE, bfloat16 and bfloat16_is_quick(lesson.device)
    muon = Muon(kernels, torch.bfloat16 if bfloat16_is_quick(lesson.device) else torch.float32)
    adam = torch.optim.AdamW(others, weight_decay=0, betas=(0.9, 0.98))

    def forward(batch: Tensor) -> Tensor:
        with torch.autocast(lesson.device, torch.bfloat16, enabled=bfloat16):
            return module(batch.to(lesson.device))

    step, saved, recent = first, monotonic(), None
    with lesson.progress(name, 100) as report:
        while (done := before + max((step - first) / lesson.steps, spent())) < 1:
            module.train(done < _FREEZE_NORMS_AT and not tuning)
            loss = loss_of(np.random.default_rng([lesson.seed, step]), forward)
            loss.backward()
            if not torch.nn.utils.clip_grad_norm_(module.parameters(), 10.0).isfinite():
                raise InputError(f"The training of {name} diverged, so nothing was saved. Try another --seed.")
            step += 1
            adam.param_groups[0]["lr"] = rate * min((step - first) / 20, 1 - done)
            muon.step(adam.param_groups[0]["lr"])
            adam.step()
            module.zero_grad()
            recent = loss.item() if recent is None else 0.98 * recent + 0.02 * loss.item()
            report(int(100 * done), f"step {step}, loss {recent:.3f}")
            if monotonic() - saved > _CHECKPOINT_SECONDS:
                lesson.weights.save(f"{checkpoint}.step", {}, {"step": step, "done": done})
                save_module(lesson.weights, checkpoint, module, settings)
                saved = monotonic()
    save_module(lesson.weights, name, module.eval(), settings)
    for leftover in lesson.weights.folders[0].glob(f"{checkpoint}.*"):
        leftover.unlink()


def bfloat16_is_quick(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported()
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(feature) for feature in ("avx512_bf16", "amx_bf16"))
