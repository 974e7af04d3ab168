"""Folders and files of images as people really have them."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from nnrun.data.pixels import read_headers, read_images

QUICK = "--no-report --json"
CONFIG = """
dataset: {type: images, path: pictures}
model: {layers: [Flatten, {type: Dense, units: 1, activation: sigmoid}]}
fit: {epochs: 15, learning_rate: 0.02}
"""


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if pixels.ndim == 2 or pixels.dtype == np.uint8:
        return Image.fromarray(pixels).save(path, **options)
    # Pillow cannot write 16-bit colour.
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 16, 2, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.fixture
def pictures(nnrun):
    def write(convert=lambda levels: levels.astype("uint8")):
        random = np.random.default_rng(0)
        for n in range(40):
            levels = 60 + 100 * (n % 2) + random.integers(0, 40, (8, 8))
            save(f"pictures/{['dark', 'light'][n % 2]}/{n}.png", convert(levels))
        Path("p.yaml").write_text(CONFIG)

    return write


@pytest.mark.parametrize(
    ("convert", "white"),
    [
        (lambda levels: levels, 255),
        (lambda levels: 16 * levels, 4095),
        (lambda levels: 257 * levels, 65535),
        (lambda levels: np.dstack([16 * levels] * 3), 4095),
        (lambda levels: 29_000 + levels, 32_767),
    ],
    ids=["8 bits", "12 bits", "16 bits", "colour", "thermal"],
)
def test_16_bit_images_are_scaled_by_a_stored_range(nnrun, pictures, convert, white):
    pictures(lambda levels: convert(levels).astype("uint16"))
    trained = nnrun(f"train p.yaml {QUICK}")
    assert trained.json["metrics"]["test"]["accuracy"] == 1
    assert (
        json.loads((trained.run / "preprocess.json").read_text())["encoders"][0]["white"] == white
    )
    (row,) = nnrun("predict p pictures/dark/0.png").rows
    assert (row["prediction"], row["flags"]) == ("dark", "")
    if (levels := np.asarray(Image.open("pictures/dark/0.png"))).ndim == 2:
        np.save("levels.npy", levels)
        assert nnrun("predict p levels.npy").rows[0]["p_dark"] == row["p_dark"]


def test_a_few_bright_pixels_of_a_16_bit_image_are_not_clipped(nnrun, pictures):
    def spotted(levels):
        image = np.full((40, 40), 120, "uint16")
        image[9, 9] = 30_000 if levels.min() > 150 else 1_500
        return image

    pictures(spotted)
    trained = nnrun("train p.yaml --json")
    assert trained.json["metrics"]["test"]["accuracy"] == 1
    assert (trained.run / "plots/samples.png").exists()


def test_links_never_repeat_an_image(nnrun, pictures):
    pictures()
    save("elsewhere/more/a.png", np.zeros((8, 8), "uint8"))
    for link, target in {
        "dark/all": "..",
        "dark/up": "../..",
        "dark/sibling": "../light",
        "dark/again.png": "../light/1.png",
        "light/outside": "../../elsewhere",
    }.items():
        Path("pictures", link).symlink_to(target)
    data = nnrun("check p.yaml --json").json["data"]
    sizes = {label: sum(parts.values()) for label, parts in data["classes"].items()}
    assert sizes == {"dark": 20, "light": 21}
    assert "Skipped 4 links" in data["notes"][0]


@pytest.mark.parametrize(
    "stray", ["test", "Test_Images", "val", "valid", "seg_test", "unlabeled", "backup/dark"]
)
def test_images_that_are_set_aside_are_no_class(nnrun, pictures, stray):
    pictures()
    save(f"pictures/{stray}/a.png", np.zeros((8, 8), "uint8"))
    save(f"pictures/{stray.replace('dark', 'light')}/b.png", np.zeros((8, 8), "uint8"))
    assert f"pictures/{stray.split('/')[0]}/ would be" in nnrun("check p.yaml", status=2).err


@pytest.mark.parametrize(
    "folders",
    [["control", "test"], ["0/1", "0/2", "1/1", "1/2", "2/1"], ["test_tube", "cup", "jar"]],
)
def test_classes_that_only_look_set_aside(nnrun, pictures, folders):
    for number in range(20):
        save(f"pictures/{folders[number % len(folders)]}/{number}.png", np.full((8, 8), 9, "uint8"))
    Path("p.yaml").write_text("dataset: {type: images, path: pictures}")
    classes = nnrun("check p.yaml --json").json["data"]["classes"]
    assert set(classes) == {folder.split("/")[0] for folder in folders}


def test_a_train_is_a_class_and_a_test_folder_inside_is_not(nnrun, pictures):
    pictures()
    Path("pictures/dark").rename("pictures/train")
    save("pictures/test/light/a.png", np.zeros((8, 8), "uint8"))
    data = nnrun("check p.yaml --json --set dataset.test_path=pictures/test").json["data"]
    assert ([*data["classes"]], data["rows"]["test"]) == (["light", "train"], 1)


def test_predict_reads_every_suffix_and_counts_the_rest(nnrun, pictures):
    pictures()
    nnrun(f"train p.yaml {QUICK}")
    for name, form in [("a.jpg", "jpeg"), ("b.JFIF", "jpeg"), ("c.avif", "avif"), ("d.xyz", "png")]:
        save(f"new/{name}", np.full((8, 8, 3), 180, "uint8"), format=form)
    result = nnrun("predict p new")
    assert [row["prediction"] for row in result.rows] == ["light"] * 3
    assert "Skipped 1 file" in result.err and "d.xyz" in result.err


def test_a_plot_never_replaces_a_training_image(nnrun, pictures):
    pictures()
    nnrun(f"train p.yaml p.yaml {QUICK}")
    Path("pictures/dark/0.png").rename("linked.png")
    Path("pictures/dark/0.png").symlink_to("../../linked.png")
    for name in ("pictures/dark/2.png", "pictures/dark/0.png", "linked.png"):
        assert "would be lost" in nnrun(f"compare p --plot {name}", status=2).err


@pytest.mark.parametrize(
    "tags",
    [
        [(274, 3, 1, b"\6\0\0\0"), (282, 2, 3, b"72\0\0")],
        [(274, 2, 2, b"6\0\0\0")],
        [(274, 3, 2, b"\6\0\6\0")],
        [(274, 3, 1, b"\6\0\0\0"), (34665, 2, 2, b"x\0\0\0")],
    ],
)
@pytest.mark.filterwarnings("ignore:Metadata Warning")
def test_odd_exif_still_turns_a_photo_upright(tmp_path, tags):
    upright = np.zeros((16, 8), "uint8")
    upright[:8] = 255
    packed = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + packed + bytes(4)
    save(path := tmp_path / "a.jpg", np.rot90(upright), exif=exif)
    assert read_headers([path]).tolist() == [[16, 8, 0]]
    np.testing.assert_allclose(read_images([path], (16, 8), False)[0][0], upright, atol=9)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_is_undone_once(tmp_path, suffix, orientation):
    stored = np.arange(6, dtype="uint8").reshape(2, 3) * 40
    # The EXIF standard says where the stored first row and column belong.
    upright = stored.T if orientation > 4 else stored
    upright = upright[:, ::-1] if orientation in (2, 3, 6, 7) else upright
    upright = upright[::-1] if orientation in (3, 4, 7, 8) else upright
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    save(path := tmp_path / f"a.{suffix}", stored, exif=exif, lossless=True)
    assert read_headers([path])[0, :2].tolist() == [*upright.shape]
    np.testing.assert_array_equal(read_images([path], upright.shape, False)[0][0], upright)
