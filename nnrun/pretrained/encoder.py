"""A pretrained encoder as a run records it, and ready to run."""

import hashlib
import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from nnrun.config.fields import is_hub_name
from nnrun.errors import RunError, refusal
from nnrun.files import cache_folder, replacing
from nnrun.limits import available_cores
from nnrun.pretrained import cache, hub
from nnrun.pretrained.layout import GRAPH, RECIPE, TOKENIZER, VERSION, Medium, Recipe

_TOKENS_IN_A_BATCH, _PHOTOS_IN_A_BATCH = 768, 4
_ITEMS_BETWEEN_SAVES = 200


@dataclass(frozen=True)
class Pretrained:
    name: str
    revision: str | None
    checksum: str
    """Of its weights and settings. No others are accepted in their place."""

    @classmethod
    def named(cls, name: str, medium: Medium, place: str) -> Pretrained:
        files = hub.find(name, None, place)
        found = cls(name, files.revision, files.checksum())
        found._convert(files, place)
        if found.recipe.medium != medium:
            raise refusal(place, f"{name} encodes no {medium}. Choose another model.")
        return found

    @cached_property
    def folder(self) -> Path:
        """Its converted files."""
        is_folder = not is_hub_name(self.name) and Path(self.name).is_dir()
        if is_folder or not self._converted.is_dir():
            files = hub.find(self.name, self.revision, self.name)
            if files.checksum() != self.checksum:
                message = "These are not the weights that the run was trained with."
                raise refusal(files.folder, f"{message} Put those back, or train again.")
            self._convert(files, self.name)
        return self._converted

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(**json.loads((self.folder / RECIPE).read_bytes()))

    @property
    def label(self) -> str:
        return Path(self.name).name

    def describe(self) -> dict[str, Any]:
        """For an export, which has the converted files."""
        size, pooled = self.recipe.size, "first token" if self.recipe.pooling == "first" else "mean"
        steps = (
            f"Tokenise with {TOKENIZER}, cut to {size} tokens, run {GRAPH}, take the {pooled}"
            if self.recipe.medium == "text"
            else f"Resize bilinearly to {size}x{size} in RGB from 0 to 255, run {GRAPH}"
        )
        files = f"{self.recipe.medium}_encoder"
        return {"model": self.label, "files": files, "steps": f"{steps}, and scale to length 1."}

    def of_texts(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Their vectors, and which were longer than it reads."""
        most = self.recipe.size
        tokens = [each.ids for each in _tokenizer(self.folder, most).encode_batch(texts)]

        def batches(wanted: list[int]) -> list[list[int]]:
            """Of one length each, so that none is padded and a row cannot depend on the others."""
            found = []
            for length, group in groupby(sorted(wanted, key=count), count):
                found += _in_batches([*group], max(1, _TOKENS_IN_A_BATCH // length))
            return found

        def count(row: int) -> int:
            return len(tokens[row])

        def embed(rows: list[int]) -> np.ndarray:
            ids = np.array([tokens[row] for row in rows], np.int64)
            masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            by_token = self._run({"input_ids": ids} | masks)
            if by_token.ndim == 2:
                return by_token
            return by_token[:, 0] if self.recipe.pooling == "first" else by_token.mean(axis=1)

        vectors = self._vectors([text.encode() for text in texts], batches, embed, "texts")
        return vectors, np.array([len(each) >= most for each in tokens])

    def of_photos(
        self, digests: Sequence[bytes], pixels: Callable[[list[int], int], np.ndarray]
    ) -> np.ndarray:
        """`pixels` reads those at some positions, as squares of a side."""

        def embed(rows: list[int]) -> np.ndarray:
            return self._run({"pixels": pixels(rows, self.recipe.size).astype(np.float32)})

        return self._vectors(
            digests, lambda wanted: _in_batches(wanted, _PHOTOS_IN_A_BATCH), embed, "photos"
        )

    @property
    def _converted(self) -> Path:
        digest = hashlib.sha256(f"{VERSION} {self.checksum}".encode()).hexdigest()
        return cache_folder() / "encoders" / digest[:32]

    def _convert(self, files: hub.Files, place: str) -> None:
        if self._converted.is_dir():
            return
        from nnrun.pretrained.conversion import Unsupported, convert

        try:
            with replacing(self._converted) as partial:
                partial.parent.mkdir(parents=True, exist_ok=True)
                convert(files, partial)
                _open(partial)
        except Unsupported as error:
            raise refusal(place, f"{self.name} {error}") from error
        except RunError as error:
            if not self._converted.is_dir():  # or another process was quicker
                raise RunError(f"{error} NNRUN_CACHE names the folder.") from error
        except Exception as error:  # the libraries that read these files share no base class
            message = (
                f"{self.name} is damaged, or a variant that nnrun cannot run ({error!r:.120})."
            )
            raise refusal(place, f"{message} Fetch it again, or choose another.") from error

    def _run(self, offered: dict[str, np.ndarray]) -> np.ndarray:
        session = _session(self.folder)
        return session.run(None, {i.name: offered[i.name] for i in session.get_inputs()})[0]

    def _vectors(
        self,
        contents: Sequence[bytes],
        batches: Callable[[list[int]], list[list[int]]],
        embed: Callable[[list[int]], np.ndarray],
        noun: str,
    ) -> np.ndarray:
        """Each of length 1. Only what the cache lacks is embedded, and saved as it is done."""
        salt = self._converted.name.encode()
        keys = [hashlib.blake2b(each, digest_size=20, key=salt).digest() for each in contents]
        known, fresh = cache.stored(keys), dict[bytes, np.ndarray]()
        if wanted := [*{key: row for row, key in enumerate(keys) if key not in known}.values()]:
            from tqdm import tqdm

            tqdm.set_lock(threading.RLock())  # its own is a semaphore, which exiting would leak
            _session(self.folder)
            pool, work = ThreadPoolExecutor(available_cores()), batches(wanted)
            bar = tqdm(
                desc=f"Embedding {noun}", total=len(wanted), delay=2, leave=False, disable=None
            )
            try:
                for rows, vectors in zip(work, pool.map(embed, work), strict=True):
                    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
                    fresh |= (done := {keys[row]: v for row, v in zip(rows, vectors, strict=True)})
                    known |= done
                    bar.update(len(rows))
                    if len(fresh) >= _ITEMS_BETWEEN_SAVES:
                        cache.store(fresh)
                        fresh = {}
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                bar.close()
                cache.store(fresh)
        return np.array([known[key] for key in keys], np.float32)


def _in_batches(rows: list[int], size: int) -> list[list[int]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _open(folder: Path) -> Any:
    """On one thread: batches side by side use the cores better, and sum in a fixed order."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(folder / GRAPH, options, providers=["CPUExecutionProvider"])


_session = lru_cache(2)(_open)


@lru_cache(2)
def _tokenizer(folder: Path, most: int) -> Any:
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=most)
    return tokenizer.compile()
