"""The schema of a saved workspace. These field names are the stored keys: do not rename them."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, NonNegativeInt

from mnist_app.workspace.run import RunStatus
from mnist_core import InputError
from mnist_core.recognition.glyph import Box
from mnist_core.serialization.metadata import StoredSettings
from mnist_core.settings import SettingValue

FORMAT_VERSION = 2

type StoredStrokes = tuple[Annotated[tuple[tuple[FiniteFloat, FiniteFloat], ...], Field(min_length=1)], ...]
# The ids that one click removed. Version 1 stored a single id in place of each list.
type Removal = Annotated[
    list[NonNegativeInt], BeforeValidator(lambda ids: [ids] if type(ids) is int else ids)
]


class StoredGlyph(BaseModel):
    box: Box
    line: int
    plausible: bool
    sign: str


class StoredImage(BaseModel):
    """The `metadata` entry of a canvas file."""

    caption: str
    label: int | None
    glyphs: list[StoredGlyph]
    left_out: tuple[Box, ...]


class StoredFineTuning(BaseModel):
    parent: int
    drawings: str | None
    before: float
    after: float
    parent_file: str | None = None
    previous_label: int | None = None


class StoredRun(BaseModel):
    id: int
    name: str
    colour: str
    shown: bool
    from_experiment: bool
    file: str
    step: int
    state: RunStatus
    rewindable: bool
    taught: StoredFineTuning | None
    revealed: float | None = None
    learning_rate: float | None = None  # for the next step of an unfinished run


class StoredSweep(BaseModel):
    settings: StoredSettings
    vary: dict[str, list[SettingValue]]
    seeds: int
    rows: list[dict[str, Any]]  # as in `digit-lab sweep --json`
    data: str
    code: str
    state: RunStatus


class StoredRoom(BaseModel):
    code: str
    open: bool
    files: list[str]
    covered: list[NonNegativeInt]
    removed: list[Removal]
    learned: dict[str, list[NonNegativeInt]]


class StoredVersion(BaseModel):
    format_version: int


class StoredIndex(StoredVersion):
    preset: str
    full_speed: bool
    trained: int
    tab: str
    view: str
    settings: StoredSettings
    runs: list[StoredRun]
    last_id: int
    in_use: int
    drawings: str | None
    data: str | None
    last_experiment: str | None
    sweep: StoredSweep | None = None
    room: StoredRoom | None = Field(None, exclude_if=lambda room: room is None)
    page: str
    canvas: str | None = None

    @property
    def has_work(self) -> bool:
        return bool(self.runs or self.drawings or self.sweep or self.room)

    @property
    def file_names(self) -> set[str]:
        names = {self.drawings, self.canvas, *(self.room.files if self.room else ())}
        for run in self.runs:
            names |= {run.file, run.taught.drawings, run.taught.parent_file} if run.taught else {run.file}
        return set(filter(None, names))


def parse_index(content: bytes) -> StoredIndex:
    """Raises pydantic's ValidationError for a malformed index, and InputError for a newer format."""
    if StoredVersion.model_validate_json(content).format_version > FORMAT_VERSION:
        raise InputError("it was saved by a newer Digit Lab")
    return StoredIndex.model_validate_json(content)
