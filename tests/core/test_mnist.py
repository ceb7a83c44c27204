import gzip
import hashlib
import subprocess
import sys
from pathlib import Path

import scipy

import mnist_core
from mnist_core.mnist import load_mnist_test_set

ROOT = Path(__file__).parents[2]


def test_importing_mnist_core_imports_no_slow_library():
    code = "import sys, mnist_core; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    slow_modules = {"pyarrow", "pandas", "tqdm", "streamlit", *(f"scipy.{name}" for name in scipy.submodules)}
    assert not slow_modules & set(loaded.split())


def test_concurrent_loads_return_the_same_dataset():
    script = """if True:
        import concurrent.futures, mnist_core
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            loads = [pool.submit(mnist_core.load_mnist) for _ in range(4)]
        print(len({id(load.result()) for load in loads}))
    """
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"1"


def test_test_set_is_cached_and_shared_with_the_full_dataset(mnist):
    images, labels, _ = load_mnist_test_set()
    assert labels[:5].tolist() == [7, 2, 1, 0, 4]
    assert images.shape == (10_000, 784) and not images.flags.writeable
    assert images is mnist.test_images


PUBLISHED_MD5 = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}


def test_bundled_files_match_the_published_checksums():
    paths = Path(mnist_core.__file__).parent.rglob("*-ubyte.gz")
    assert {
        path.stem: hashlib.md5(gzip.decompress(path.read_bytes())).hexdigest() for path in paths
    } == PUBLISHED_MD5
