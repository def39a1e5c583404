"""One entry's folder: its nights, and the pinned baseline.

OUT/ENTRY/baseline.json          the nights that are pinned
OUT/ENTRY/0007/run               a night's run, beside its samples and its report
OUT/ENTRY/0007/night.json        written last, so a night that lacks it is resumed
OUT/ENTRY/0007/rejudged-*        that night's samples under a later protocol
"""

import datetime
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import InputError, unknown
from ..files import StrPath, locked, read_record, write_json

RECORD, BASELINE, RUN = "night.json", "baseline.json", "run"


@dataclass(frozen=True)
class Night:
    """Figures are for the first metric, in points."""

    number: int
    date: str
    metric: str
    value: float
    difference: float | None  # from that night's baseline
    margin: float | None  # of the difference's 95% interval
    outcome: str  # first, ok, regression or not comparable
    is_baseline: bool = False


class Nights:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, number: int) -> Path:
        return self.folder / f"{number:04}"

    def numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdecimal())

    def finished(self) -> list[Night]:
        pinned = self.baseline()
        nights = []
        for number in self.numbers():
            if (path := self.path(number) / RECORD).exists():
                row = read_record(path)
                try:
                    nights.append(Night(**row.values, is_baseline=number in pinned))
                except TypeError:
                    raise row.error("this is not the record of a night") from None
        return nights

    def tonight(self) -> int:
        """The last night if it never finished, or else a new one."""
        last = max(self.numbers(), default=0)
        return last if last and not (self.path(last) / RECORD).exists() else last + 1

    def finish(self, night: Night) -> None:
        row = {key: value for key, value in asdict(night).items() if key != "is_baseline"}
        write_json(self.path(night.number) / RECORD, row)

    def baseline(self) -> list[int]:
        path = self.folder / BASELINE
        return list(read_record(path).get("nights", list)) if path.exists() else []

    def pin(self, numbers: Sequence[int]) -> None:
        today = datetime.date.today().isoformat()
        write_json(self.folder / BASELINE, {"nights": sorted(set(numbers)), "pinned": today})


def _entries(source: StrPath, entry: str | None) -> dict[str, Nights]:
    """From a config, its `out` folder, or one entry's folder."""
    path = Path(source)
    if not path.is_dir():
        from .config import read_config

        config = read_config(path)
        folders = [config.out / own.name for own in config.entries]
    elif (path / BASELINE).exists():
        folders = [path]
    else:
        folders = sorted(pinned.parent for pinned in path.glob(f"*/{BASELINE}"))
    found = {folder.name: Nights(folder) for folder in folders}
    if not found:
        raise InputError(f"{path} holds no nights")
    if entry and entry not in found:
        raise unknown("entry", entry, found)
    return {entry: found[entry]} if entry else found


def history(config: StrPath, entry: str | None = None) -> dict[str, list[Night]]:
    """Each entry's finished nights, oldest first."""
    return {name: nights.finished() for name, nights in _entries(config, entry).items()}


def promote(
    config: StrPath, entry: str | None = None, *, nights: Sequence[int] = (), last: int = 1
) -> dict[str, list[int]]:
    """Pin the given nights, or the last few, as the baseline. Several are pooled."""
    if last < 1:
        raise InputError("--last must be at least 1")
    entries, chosen = _entries(config, entry), {}
    for name, own in entries.items():
        finished = [night.number for night in own.finished()]
        if absent := [number for number in nights if number not in finished]:
            raise InputError(f"{name} has no finished night {absent[0]}")
        if len(finished) < last:
            raise InputError(f"{name} has {len(finished)} finished nights, which is too few")
        chosen[name] = list(nights) or finished[-last:]
    for name, numbers in chosen.items():
        with locked(entries[name].folder / BASELINE):
            entries[name].pin(numbers)
    return chosen
