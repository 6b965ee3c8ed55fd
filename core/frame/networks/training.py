"""The optimisation loop of every network, with checkpoints."""

from collections.abc import Callable
from time import monotonic

import numpy as np
import torch

from frame.cases import Lesson
from frame.networks.lessons import Example
from frame.networks.network import Design, Network

_LEARNING_RATE = 5e-3
_CHECKPOINT_SECONDS = 60
# In the last part of training, normalisation uses the statistics that it will use in service.
_FREEZE_NORMS_AT = 0.7


def train(
    name: str, design: Design, draw: Callable[[np.random.Generator], Example], lesson: Lesson, batch: int
) -> None:
    """Train for the lesson's steps and save as `name`, going on from a checkpoint if there is one."""
    torch.manual_seed(lesson.seed)
    network, first = Network(design), 0
    checkpoint = f"{name}.checkpoint"
    if lesson.weights.find(checkpoint):
        network = Network.load(lesson.weights, checkpoint)
        first = lesson.weights.load(f"{checkpoint}.step", lambda _, settings: settings["step"])
    module = network.module.to(lesson.device).train()
    kernels = [value for key, value in module.named_parameters() if key.endswith("kernel")]
    others = [value for key, value in module.named_parameters() if not key.endswith("kernel")]
    optimisers = [
        torch.optim.Muon(kernels, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0, betas=(0.9, 0.98)),
    ]
    saved, recent = monotonic(), None
    with lesson.progress(name, lesson.steps) as report:
        for step in range(first, lesson.steps):
            done = step / lesson.steps
            module.train(done < _FREEZE_NORMS_AT)
            rng = np.random.default_rng([lesson.seed, step])
            examples = [draw(rng) for _ in range(batch)]
            with torch.autocast(lesson.device, torch.bfloat16, enabled=_bfloat16_is_quick(lesson.device)):
                maps = module(torch.stack([example.crop for example in examples]).to(lesson.device))
            loss = torch.stack([example.loss(own) for example, own in zip(examples, maps, strict=True)]).mean()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(module.parameters(), 10.0)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min((step - first + 1) / 20, 1 - done)
                optimiser.step()
                optimiser.zero_grad()
            recent = loss.item() if recent is None else 0.98 * recent + 0.02 * loss.item()
            report(step + 1, f"loss {recent:.3f}")
            if monotonic() - saved > _CHECKPOINT_SECONDS:
                lesson.weights.save(f"{checkpoint}.step", {}, {"step": step + 1})
                network.save(lesson.weights, checkpoint)
                saved = monotonic()
    network.save(lesson.weights, name)
    for leftover in lesson.weights.folders[0].glob(f"{checkpoint}.*"):
        leftover.unlink()


def _bfloat16_is_quick(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported()
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(feature) for feature in ("avx512_bf16", "amx_bf16"))
