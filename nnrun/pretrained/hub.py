"""Finds the files of a pretrained model: in a folder, among earlier downloads, or on the hub."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nnrun.config.fields import is_hub_name
from nnrun.data.examples import fingerprint
from nnrun.errors import refusal

# In order of preference. Nothing else is fetched or read: no pickle, and no code.
WEIGHTS = ("model.safetensors", "onnx/model.onnx", "model.onnx")
SETTINGS = ("config.json", "tokenizer.json", "sentence_bert_config.json", "1_Pooling/config.json")


@dataclass(frozen=True)
class Files:
    folder: Path
    weights: Path
    revision: str | None
    """The hub's commit. None for a folder."""

    def checksum(self) -> str:
        settings = (self.folder / name for name in SETTINGS)
        return fingerprint(self.weights, *filter(Path.is_file, settings))


def find(name: str, revision: str | None, place: str) -> Files:
    if not is_hub_name(name):
        if not (files := _files_in(Path(name), None)):
            wanted = f"config.json, and {' or '.join(WEIGHTS)}"
            message = (
                f"{name} is no folder with {wanted}. Give one, or a hub name like owner/model."
            )
            raise refusal(place, message)
        return files
    from huggingface_hub import hf_hub_download

    with suppress(OSError, ValueError):
        config = hf_hub_download(name, SETTINGS[0], revision=revision, local_files_only=True)
        files = _files_in(folder := Path(config).parent, folder.name)
        # Another program may have fetched the weights of a text model alone.
        if files and (
            (folder / SETTINGS[1]).is_file() or b"vocab_size" not in Path(config).read_bytes()
        ):
            return files
    return _download(name, revision, place)


def _files_in(folder: Path, revision: str | None) -> Files | None:
    weights = next(filter(Path.is_file, (folder / name for name in WEIGHTS)), None)
    return (
        Files(folder, weights, revision) if weights and (folder / SETTINGS[0]).is_file() else None
    )


def _download(name: str, revision: str | None, place: str) -> Files:
    from huggingface_hub import HfApi, hf_hub_download

    try:
        offered = {
            each.rfilename for each in HfApi().model_info(name, revision=revision).siblings or ()
        }
        if not (SETTINGS[0] in offered and (weights := [w for w in WEIGHTS if w in offered])):
            message = f"{name} has no weights in safetensors or ONNX, the only forms that are safe."
            raise refusal(place, f"{message} Choose another model.")
        # The weights come last, so that a folder that has them is whole.
        for file in (*(each for each in SETTINGS if each in offered), weights[0]):
            path = Path(hf_hub_download(name, file, revision=revision))
    except _network_errors() as error:
        pinned = f" --revision {revision}" * bool(revision)
        raise refusal(
            place,
            f"Cannot download {name}: {str(error).strip().splitlines()[0][:160]}\nCheck the name. "
            f"Without a network, run `hf download {name}{pinned}` elsewhere, and copy "
            f"models--{name.replace('/', '--')} from that machine's ~/.cache/huggingface/hub to "
            "this one's. A config may also name a folder that holds the model's files.",
        ) from error
    folder = path.parents[weights[0].count("/")]
    return Files(folder, path, folder.name)


def _network_errors() -> tuple[type[Exception], ...]:
    from huggingface_hub.errors import HFValidationError, HTTPError

    return OSError, HTTPError, HFValidationError
