"""Fashion-MNIST (Xiao, Rasul and Vollgraf; Zalando Research, MIT licence)."""

import gzip
import hashlib
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from nnrun.data.download import download
from nnrun.data.examples import Dataset, DownloadProgress, Examples, fingerprint, table_of
from nnrun.errors import refusal
from nnrun.files import cache_folder

CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)
# Of the decompressed bytes, because Debian compresses the same files differently.
CHECKSUMS = {
    "train-images-idx3": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}
DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
_IMAGE_HEADER_BYTES, _LABEL_HEADER_BYTES = 16, 8


def fashion_folder() -> Path:
    """The first of the usual folders that has the files; else the cache, to download them to."""
    cache = cache_folder() / "fashion-mnist"
    keras_cache = Path("~/.keras/datasets/fashion-mnist").expanduser()
    usual = [Path("data/fashion-mnist"), Path("data"), cache, keras_cache, DEBIAN_FOLDER]
    for folder in usual:
        if all((folder / f"{name}-ubyte.gz").is_file() for name in CHECKSUMS):
            return folder.absolute()
    return cache


def load_fashion_mnist(folder: Path, url: str, place: str, progress: DownloadProgress) -> Dataset:
    def content(name: str) -> bytes:
        path = folder / f"{name}-ubyte.gz"
        if not path.is_file():
            address = f"{url.rstrip('/')}/{path.name}"
            wrong = "what arrived has the wrong checksum"
            download(
                address, path, place, progress, lambda got: None if _verified(got, name) else wrong
            )
        if not (verified := _verified(path, name)):
            raise refusal(
                path, "This file is damaged: its checksum is wrong. Delete or replace it."
            )
        return verified

    def examples(part: str) -> Examples:
        images, labels = (content(name) for name in CHECKSUMS if name.startswith(part))
        codes = np.frombuffer(labels, np.uint8, offset=_LABEL_HEADER_BYTES)
        pixels = np.frombuffer(images, np.uint8, offset=_IMAGE_HEADER_BYTES).reshape(-1, 28, 28, 1)
        columns = {"label": pa.array(CLASSES).take(codes)}
        return Examples.of_images(table_of("Fashion-MNIST", columns, len(codes)), pixels, None)

    return Dataset(
        examples("train"),
        ["label"],
        fingerprint(*CHECKSUMS.values()),
        test=examples("t10k"),
        task="classification",
        class_order=CLASSES,
    )


def _verified(path: Path, name: str) -> bytes | None:
    try:
        content = gzip.decompress(path.read_bytes())
    except OSError, EOFError, zlib.error:
        return None
    return content if hashlib.sha256(content).hexdigest() == CHECKSUMS[name] else None
