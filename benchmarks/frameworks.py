"""The same network and settings in JAX, PyTorch and scikit-learn, each in the fastest form that we measured.

Each `create_*_trainer` function imports and initializes its framework, so that neither step is timed. The
imports are lazy, so a process's peak memory includes only the framework that it uses.
"""

import warnings
from collections.abc import Callable

import numpy as np
lazy import jax
lazy import sklearn
lazy import torch
lazy from sklearn.neural_network import MLPClassifier

from mnist_core import Dataset, Settings
from mnist_core.dataset import scale_pixels
from mnist_core.network import DIGIT_COUNT, Array, Parameters, init_weights, one_hot_encode
from mnist_core.training.batches import smooth_labels
from mnist_core.training.inputs import WHITENING_SAMPLE_SIZE
from mnist_core.training.optimizers import MOMENTUM, get_learning_rate_factor
from mnist_core.training.whitening import fit_whitening

SKLEARN_STEPS_PER_CALL = 50  # The learning rate is constant within a call of `partial_fit`.

# (X, Y, initial parameters, row indices of shape (steps, batch_size), learning rates) -> trained parameters
type Trainer = Callable[[Array, Array, Parameters, np.ndarray, Array], Parameters]


def run_trainer(trainer: Trainer, data: Dataset, settings: Settings) -> Parameters:
    """Preprocess the uint8 images, train, and return parameters that apply to unwhitened pixels."""
    rng = np.random.default_rng(settings.seed)
    X, whitening = scale_pixels(data.train_images), None
    if settings.whitening:
        whitening = fit_whitening(X[:WHITENING_SAMPLE_SIZE], settings.whitening, rng)
        X = whitening.apply(X)
    Y = smooth_labels(one_hot_encode(data.train_labels), settings.label_smoothing)
    rows_per_epoch = len(X) // settings.batch_size * settings.batch_size
    indices = np.concatenate([rng.permutation(len(X))[:rows_per_epoch] for _ in range(settings.epochs)])
    batches = indices.reshape(-1, settings.batch_size)
    factors = [
        get_learning_rate_factor(settings.schedule, step, len(batches)) for step in range(len(batches))
    ]
    initial = init_weights(
        X.shape[1], settings.hidden_units, settings.init_scale, np.random.RandomState(settings.seed)
    )
    parameters = trainer(X, Y, initial, batches, np.float32(settings.learning_rate) * np.float32(factors))
    return whitening.fold(parameters) if whitening else parameters


def create_jax_trainer() -> Trainer:
    """The whole run is one JIT-compiled scan. Its compilation is timed."""
    jax.numpy.zeros(1).block_until_ready()  # initializes the backend

    def compute_cost(parameters: Parameters, X: Array, Y: Array) -> jax.Array:
        W1, b1, W2, b2 = parameters
        return -(Y * jax.nn.log_softmax(jax.nn.relu(X @ W1 + b1) @ W2 + b2)).sum() / len(X)

    @jax.jit
    def train(X: Array, Y: Array, initial: Parameters, batches: np.ndarray, rates: Array) -> Parameters:
        def run_step(state: tuple, step_inputs: tuple) -> tuple:
            (parameters, velocity), (rows, rate) = state, step_inputs
            gradients = jax.grad(compute_cost)(parameters, X[rows], Y[rows])
            velocity = jax.tree.map(lambda v, g: MOMENTUM * v + g, velocity, gradients)
            return (jax.tree.map(lambda p, v: p - rate * v, parameters, velocity), velocity), None

        velocity = jax.tree.map(jax.numpy.zeros_like, initial)
        (parameters, _), _ = jax.lax.scan(run_step, (initial, velocity), (batches, rates))
        return parameters

    return lambda *arguments: Parameters(*map(np.asarray, train(*arguments)))


def create_pytorch_trainer() -> Trainer:
    """Eager mode, with fused SGD and no data loader. `torch.compile` takes longer than the whole run."""
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()  # The first optimizer imports many modules.

    def train(X: Array, Y: Array, initial: Parameters, batches: np.ndarray, rates: Array) -> Parameters:
        inputs, targets = torch.from_numpy(X), torch.from_numpy(Y)
        W1, b1, W2, b2 = tensors = [torch.tensor(array, requires_grad=True) for array in initial]
        optimizer = torch.optim.SGD(tensors, momentum=MOMENTUM, fused=True)
        for rows, rate in zip(torch.from_numpy(batches), rates.tolist(), strict=True):
            optimizer.param_groups[0]["lr"] = rate
            optimizer.zero_grad()
            logits = torch.addmm(b2, torch.addmm(b1, inputs.index_select(0, rows), W1).relu_(), W2)
            torch.nn.functional.cross_entropy(logits, targets.index_select(0, rows)).backward()
            optimizer.step()
        return Parameters(*(tensor.detach().numpy() for tensor in tensors))

    return train


def create_sklearn_trainer() -> Trainer:
    """scikit-learn has no label smoothing and no "falling" schedule, so the rate is set between calls."""
    sklearn.set_config(assume_finite=True)
    warnings.simplefilter("ignore")
    classifier = MLPClassifier(solver="sgd", alpha=0, shuffle=False, nesterovs_momentum=False, random_state=0)

    def train(X: Array, Y: Array, initial: Parameters, batches: np.ndarray, rates: Array) -> Parameters:
        labels = Y.argmax(axis=1)
        classifier.set_params(hidden_layer_sizes=initial.W1.shape[1], batch_size=batches.shape[1])
        classifier.partial_fit(X[batches[0]], labels[batches[0]], classes=range(DIGIT_COUNT))
        for first_step in range(1, len(batches), SKLEARN_STEPS_PER_CALL):
            steps = slice(first_step, first_step + SKLEARN_STEPS_PER_CALL)
            rows = batches[steps].ravel()
            classifier._optimizer.learning_rate = float(rates[steps].mean())
            classifier.partial_fit(X[rows], labels[rows])
        (W1, W2), (b1, b2) = classifier.coefs_, classifier.intercepts_
        return Parameters(W1, b1[None], W2, b2[None])

    return train


TRAINER_FACTORIES = {
    "JAX": create_jax_trainer,
    "PyTorch": create_pytorch_trainer,
    "scikit-learn": create_sklearn_trainer,
}
