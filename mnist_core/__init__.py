"""Digit Lab's maths and data. Start reading at `network.py`."""

from mnist_core.display import NotebookDisplay
lazy from mnist_core.data.loading import load_dataset
lazy from mnist_core.dataset import Dataset
lazy from mnist_core.errors import InputError
lazy from mnist_core.evaluation import evaluate
lazy from mnist_core.export import figures
lazy from mnist_core.mnist import load_mnist
lazy from mnist_core.model import Model
lazy from mnist_core.pictures import read_image
lazy from mnist_core.recognition.reading import Reading, read_strokes
lazy from mnist_core.serialization.model_file import load_model, save_model
lazy from mnist_core.settings import Settings
lazy from mnist_core.training.presets import PRESETS
lazy from mnist_core.training.sweeps import sweep
lazy from mnist_core.training.trainer import Steering, train, training_steps

NotebookDisplay.render_png = lambda value: figures.render_png(value)  # Matplotlib loads on first use

__all__ = [
    "PRESETS",
    "Dataset",
    "InputError",
    "Model",
    "Reading",
    "Settings",
    "Steering",
    "evaluate",
    "load_dataset",
    "load_mnist",
    "load_model",
    "read_image",
    "read_strokes",
    "save_model",
    "sweep",
    "train",
    "training_steps",
]
