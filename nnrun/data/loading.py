"""From a config's `dataset` section to its examples."""

from nnrun.config import datasets
from nnrun.config.schema import Config
from nnrun.data.arrays import load_arrays
from nnrun.data.examples import Dataset, DownloadProgress
from nnrun.data.fashion_mnist import fashion_folder, load_fashion_mnist
from nnrun.data.images import load_images
from nnrun.data.parity import load_parity
from nnrun.data.spiral import load_spiral
from nnrun.data.table import load_table
from nnrun.limits import require_memory

_BYTES_PER_GENERATED_ROW = 300


def load_dataset(config: Config, progress: DownloadProgress = lambda *_: None) -> Dataset:
    source = config.dataset
    if isinstance(source, datasets.Parity | datasets.Spiral):
        require_memory(
            source.count * _BYTES_PER_GENERATED_ROW,
            config.place("dataset.count"),
            f"{source.count:,} rows",
            "Lower `count`.",
        )
    match source:
        case datasets.Table():
            return load_table(config, source, progress)
        case datasets.Parity():
            return load_parity(source)
        case datasets.Spiral():
            return load_spiral(source)
        case datasets.FashionMnist():
            folder = source.path or fashion_folder()
            return load_fashion_mnist(folder, source.url, config.place("dataset"), progress)
        case datasets.Images():
            return load_images(config, source)
        case datasets.Arrays():
            return load_arrays(config, source)
