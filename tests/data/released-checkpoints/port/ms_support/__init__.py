"""Helpers of this MindSpore port, for the few things in which MindSpore differs from PyTorch."""

from .checkpoint.loading import load
from .checkpoint.saving import save
from .forms import call_load_state_dict, call_state_dict
from .layers.activation import LeakyReLU, Softplus
from .layers.batch_norm import InstanceNorm1d
from .layers.convolution import Conv1d
from .layers.transposed import ConvTranspose1d
from .modules.members import parameters
from .modules.recurrent import LSTM
from .modules.transformer import TransformerEncoderLayer
from .modules.weight_norms import spectral_norm, weight_norm
from .training.optimizers import Adam
from .training.schedules import StepLR
from .training.tape import backward
from .tuning import tune_cpu

__all__ = [
    "Adam",
    "Conv1d",
    "ConvTranspose1d",
    "InstanceNorm1d",
    "LSTM",
    "LeakyReLU",
    "Softplus",
    "StepLR",
    "TransformerEncoderLayer",
    "backward",
    "call_load_state_dict",
    "call_state_dict",
    "load",
    "parameters",
    "save",
    "spectral_norm",
    "tune_cpu",
    "weight_norm",
]
