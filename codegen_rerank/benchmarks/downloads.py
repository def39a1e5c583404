"""Fetches a published benchmark's files, and checks each against its checksum."""

import os
import re
import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..support.cache import remembered_digest
from ..support.errors import InputError, RunError
from ..support.locations import cache_folder
from ..support.terminal import log

_HUB_FILE = re.compile(r"https://huggingface\.co/datasets/(.+?)/resolve/(\w+)/(.+)")
_LARGE = 50 << 20  # bytes, from which a download is announced


@dataclass(frozen=True)
class Source:
    url: str
    sha256: str
    name: str  # on this machine
    is_of_unzipped: bool = False  # whether the checksum is
    size: int = 0  # in bytes, where that is worth a warning
    dates: tuple[str, ...] = ()  # the first and last days of its tasks, if they have dates

    @property
    def path(self) -> Path:
        own_folder = os.environ.get("CODEGEN_RERANK_DATA")
        folder = Path(own_folder).expanduser() if own_folder else cache_folder() / "benchmarks"
        path, zipped = folder / self.name, folder / f"{self.name}.gz"
        return zipped if self.is_of_unzipped and zipped.exists() and not path.exists() else path

    def is_intact(self) -> bool:
        try:
            return (
                remembered_digest(self.path, self.is_of_unzipped and self.path.suffix == ".gz")
                == self.sha256
            )
        except OSError, EOFError, zlib.error:
            return False

    def fetch(self) -> Path:
        path = self.path
        if self.is_intact():
            return path
        advice = f"Download {self.url} and put it at {path}"
        if os.environ.get("CODEGEN_RERANK_DATA"):
            state = "has the wrong checksum" if path.exists() else "is missing"
            raise InputError(f"{path.name} {state} in CODEGEN_RERANK_DATA. {advice}")

        path.unlink(missing_ok=True)
        path = path.with_name(self.name)
        log.info("Downloading %s", self.url)
        try:
            (_from_hub if _HUB_FILE.fullmatch(self.url) else _from_web)(self.url, path)
        except Exception as error:  # each release of the Hub's client has errors of its own
            status = getattr(getattr(error, "response", None), "status_code", None)
            cause = f"status {status}" if status else getattr(error, "strerror", None)
            raise RunError(
                f"cannot download {path.name} ({cause or type(error).__name__}). {advice}"
            ) from None
        if not self.is_intact():
            path.unlink()
            raise RunError(f"the download of {path.name} has the wrong checksum. {advice}")
        return path


def announce(sources: Sequence[Source]) -> None:
    """Says how much is about to be downloaded, if that is a lot."""
    size = sum(source.size for source in sources if not source.path.exists())
    if size >= _LARGE and not os.environ.get("CODEGEN_RERANK_DATA"):
        log.warning(
            "This downloads %.1f GB to %s, once. --since, --until or --split may need less.",
            size / 1e9,
            sources[0].path.parent,
        )


def _from_hub(url: str, path: Path) -> None:
    """Its client retries, resumes a broken transfer, and reads HF_TOKEN and HF_ENDPOINT."""
    from huggingface_hub import hf_hub_download

    repository, revision, name = _HUB_FILE.findall(url)[0]
    folder = path.parent / "arriving" / repository
    arrived = hf_hub_download(
        repository, name, repo_type="dataset", revision=revision, local_dir=folder
    )
    Path(arrived).replace(path)


def _from_web(url: str, path: Path) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 20)
    pooch.retrieve(url, None, path.name, path.parent, downloader=downloader)
