"""What a plugin needs to train and run a network of its own. Part of the public API; imports torch."""

from frame.classifiers.perceptron import Perceptron
from frame.networks.augment import Jitter, View
from frame.networks.crops import normalise, resample
from frame.networks.saving import restore_module, save_module
from frame.networks.training import bfloat16_is_quick, optimise
from frame.networks.unet import Convolution, UNet

__all__ = [
    "Convolution",
    "Jitter",
    "Perceptron",
    "UNet",
    "View",
    "bfloat16_is_quick",
    "normalise",
    "optimise",
    "resample",
    "restore_module",
    "save_module",
]
