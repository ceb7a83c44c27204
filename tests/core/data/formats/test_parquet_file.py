import pickle
import subprocess
import sys

import numpy as np
import pytest

from mnist_core import InputError, load_dataset
from mnist_core.data.formats import parquet_file
from tests.core.data.sample_files import IMAGES, LABELS, PNGS, create_upload, encode_parquet

# One process decodes all files, because starting a worker for every file would take minutes.
DECODE_ALL = """
import io, pickle, sys
from mnist_core import InputError
from mnist_core.data.formats.parquet_worker import iter_messages
for content in pickle.load(sys.stdin.buffer):
    *_, message = iter_messages(io.BytesIO(content))
    if isinstance(message, InputError):
        print(str(message).isprintable())
"""


def test_seeded_corruptions_give_one_line_errors_and_never_abort(pytestconfig):
    rng, contents = np.random.default_rng(0), []
    for images in PNGS[:2], IMAGES[:2].tolist(), [{"bytes": content, "path": "a"} for content in PNGS[:2]]:
        original = encode_parquet(image=images, label=LABELS[:2])
        footer_bytes = int.from_bytes(original[-8:-4], "little")
        for _ in range(500):
            contents.append(bytearray(original))
            contents[-1][-rng.integers(5, rng.choice([footer_bytes + 9, len(original)]))] = rng.integers(256)
    command = [sys.executable, "-c", DECODE_ALL]
    output = subprocess.check_output(command, input=pickle.dumps(contents), cwd=pytestconfig.rootpath).split()
    assert len(output) > 300 and set(output) == {b"True"}


@pytest.mark.parametrize(
    ("code", "expected_type", "message"),
    [
        ("import os; os._exit(134)", InputError, "^digits.csv: .*damaged"),
        ("raise TypeError", RuntimeError, "raised an exception"),
    ],
    ids=["abort", "programming error"],
)
def test_worker_failure_is_raised_in_the_parent(code, expected_type, message, tmp_path, monkeypatch):
    (tmp_path / "failing_worker.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(parquet_file, "WORKER_MODULE", "failing_worker")
    with pytest.raises(expected_type, match=message):
        load_dataset(create_upload(encode_parquet(image=PNGS, label=LABELS)))
