"""Upper bounds on the memory of a suspended run, calculated without allocating anything.

They exclude the dataset, and the temporary arrays that exist only during set-up, a step or an evaluation.
"""

from collections.abc import Hashable

from mnist_core.dataset import Dataset
from mnist_core.network import DIGIT_COUNT, PIXEL_COUNT
from mnist_core.parallel import CHUNK_SIZE, WORKER_COUNT
from mnist_core.settings import Settings
from mnist_core.training.batches import BLOCK_SIZE
from mnist_core.training.inputs import get_inputs_key
from mnist_core.training.metrics import CURVE_SAMPLE_SIZE

FLOAT_BYTES, INDEX_BYTES = 4, 8
OVERHEAD_BYTES = 250_000  # Python objects: generators, array headers and the curves
OPTIMIZER_STATE_COPIES = frozendict(plain=0, momentum=1, adam=2)  # in multiples of the parameters


def estimate_run_bytes(dataset: Dataset, settings: Settings, *, inspect: bool = False) -> int:
    """Return the bytes that one `training_steps` generator holds alone. `inspect` is `Steering.inspect`."""
    train_count, _ = _count_images(dataset, settings)
    epoch_size = round(train_count * (1 + settings.styles))
    input_size = settings.whitening or PIXEL_COUNT
    is_chunked = min(settings.batch_size, epoch_size) > CHUNK_SIZE
    is_prefetched = not is_chunked and (settings.distortion > 0 or epoch_size > train_count)
    block_count = 1 + WORKER_COUNT if is_prefetched else 1
    block_size = min(CHUNK_SIZE if is_chunked else BLOCK_SIZE, epoch_size)

    copy_count = 2 + OPTIMIZER_STATE_COPIES[settings.optimiser]  # 2: the parameters and their gradients
    float_count = copy_count * _count_parameters(input_size, settings.hidden_units)
    if not is_chunked:  # A chunked batch holds only indices between steps.
        float_count += block_count * block_size * (input_size + DIGIT_COUNT)
    if inspect:  # Block.pixels and StepReport.change
        float_count += block_size * PIXEL_COUNT + _count_parameters(PIXEL_COUNT, settings.hidden_units)
    # Every epoch has its own permutation, and prefetching continues into the next epoch.
    index_count = (2 if is_prefetched else 1) * epoch_size
    return FLOAT_BYTES * float_count + INDEX_BYTES * index_count + OVERHEAD_BYTES


def estimate_shared_inputs(dataset: Dataset, settings: Settings) -> tuple[Hashable, int]:
    """Return the key of the `Inputs` that runs share, and their bytes. The key references `dataset`.

    Equal keys have equal sizes: every cache counts if any run or sweep with that key could fill it.
    """
    train_count, evaluation_count = _count_images(dataset, settings)
    sample_count = min(CURVE_SAMPLE_SIZE, train_count) + min(CURVE_SAMPLE_SIZE, evaluation_count)
    has_drawings = round(train_count * (1 + settings.styles)) > train_count
    cached_count = evaluation_count + (0 if has_drawings else train_count)
    float_count = sample_count * (settings.whitening or PIXEL_COUNT)
    float_count += (PIXEL_COUNT + cached_count) * settings.whitening  # Whitening.P and the whitened images
    label_bytes = max(dataset.train_labels.itemsize, dataset.test_labels.itemsize)
    index_bytes = (train_count + evaluation_count + sample_count) * (INDEX_BYTES + label_bytes)
    return get_inputs_key(dataset, settings), FLOAT_BYTES * float_count + index_bytes + OVERHEAD_BYTES


def _count_images(dataset: Dataset, settings: Settings) -> tuple[int, int]:
    """Return the lengths of the two sets that `split_dataset` returns."""
    count = len(dataset.train_labels)
    held_out_count = max(1, round(count * settings.validation)) if settings.validation else 0
    return min(count - held_out_count, settings.train_images), held_out_count or len(dataset.test_labels)


def _count_parameters(input_size: int, hidden_size: int) -> int:
    return (input_size + 1) * hidden_size + (hidden_size + 1) * DIGIT_COUNT
