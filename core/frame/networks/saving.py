"""A torch module as a weights file."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from frame.weights import Arrays, Weights


def save_module(weights: Weights, name: str, module: nn.Module, settings: Mapping[str, Any]) -> None:
    """Parameters named `kernel` are kept in half precision."""
    state = {key: value.detach().cpu() for key, value in module.state_dict().items()}
    arrays = {key: (value.half() if key.endswith("kernel") else value).numpy() for key, value in state.items()}
    weights.save(name, arrays, settings)


def restore_module(module: nn.Module, arrays: Arrays) -> None:
    state = module.state_dict()
    module.load_state_dict({key: torch.tensor(arrays[key]).view(state[key].shape) for key in state})
