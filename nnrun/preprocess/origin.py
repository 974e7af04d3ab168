"""What `model.weights` takes from an earlier run. One archive, of which a new run keeps a copy."""

import io
import zipfile
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from nnrun.config.code import not_allowed
from nnrun.config.schema import START, Config
from nnrun.errors import refusal
from nnrun.preprocess.preprocessor import Preprocessor
from nnrun.preprocess.seen import Seen
from nnrun.runs import folder
from nnrun.runs.record import UNREADABLE, DataSummary

_FACTS = "start.json"


class Facts(BaseModel):
    run: str
    """Its name and folder."""
    settings: dict[str, Any]
    data: DataSummary
    preprocessor: Preprocessor
    design: Any = None


@dataclass(frozen=True, eq=False)
class Origin:
    facts: Facts
    model: bytes
    code: dict[str, bytes]
    """The files that its network is made of."""
    seen: Seen | None
    """None where the run is of format 1 and its data is gone."""

    @classmethod
    def of(cls, config: Config) -> Origin | None:
        if START not in config.files:
            return None
        try:
            with zipfile.ZipFile(io.BytesIO(config.files[START])) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
            return cls(
                Facts.model_validate_json(files[_FACTS]),
                files[folder.MODEL],
                {name: content for name, content in files.items() if name.endswith(".py")},
                Seen.read(files[folder.SEEN]) if folder.SEEN in files else None,
            )
        except (*UNREADABLE, zipfile.BadZipFile) as error:
            message = f"This is neither a run folder nor the {START} of one. Name the folder."
            raise refusal(config.place("model.weights"), message) from error

    def require_allowed(self, config: Config) -> None:
        """Its weights are read by building its network."""
        if self.code and not config.allows_code:
            files = f"{' and '.join(self.code)} of {self.facts.run} (or of a run's {START})"
            raise not_allowed(config.place("model.weights"), files)

    def archive(self) -> bytes:
        """The same bytes each time, since they identify a sweep's trials."""
        files = {_FACTS: self.facts.model_dump_json().encode(), folder.MODEL: self.model}
        files |= self.code | ({folder.SEEN: self.seen.content()} if self.seen else {})
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, each in files.items():
                archive.writestr(zipfile.ZipInfo(name), each)
        return content.getvalue()
