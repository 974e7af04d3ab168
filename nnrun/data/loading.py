"""From a config's `dataset` section to its examples."""

from nnrun.config import schema
from nnrun.data.arrays import load_arrays
from nnrun.data.examples import Dataset, DownloadProgress
from nnrun.data.fashion_mnist import fashion_folder, load_fashion_mnist
from nnrun.data.images import load_images
from nnrun.data.parity import load_parity
from nnrun.data.spiral import load_spiral
from nnrun.data.table import load_table
from nnrun.limits import require_memory

_BYTES_PER_GENERATED_ROW = 300


def load_dataset(config: schema.Config, progress: DownloadProgress = lambda *_: None) -> Dataset:
    source = config.dataset
    if isinstance(source, schema.Parity | schema.Spiral):
        require_memory(
            source.count * _BYTES_PER_GENERATED_ROW,
            config.place("dataset.count"),
            f"{source.count:,} rows",
            "Lower `count`.",
        )
    match source:
        case schema.Table():
            return load_table(config, source, progress)
        case schema.Parity():
            return load_parity(source)
        case schema.Spiral():
            return load_spiral(source)
        case schema.FashionMnist():
            folder = source.path or fashion_folder()
            return load_fashion_mnist(folder, source.url, config.place("dataset"), progress)
        case schema.Images():
            return load_images(config, source)
        case schema.Arrays():
            return load_arrays(config, source)
