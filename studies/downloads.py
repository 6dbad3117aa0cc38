"""The corpus's data files, from their public repositories. Each keeps its own licence."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from edf_audit import EdfAuditError

GITHUB = "https://raw.githubusercontent.com/{repo}/{commit}/{path}"
_TIMEOUT = 60


class PublicFile(NamedTuple):
    repo: str  # owner/name
    commit: str
    path: str
    sha256: str

    def __str__(self) -> str:
        return f"{self.repo}/{self.path}"


@dataclass(frozen=True)
class Mirror:
    """A folder with a copy of each repository, as <owner>/<repo>."""

    folder: Path

    def __call__(self, file: PublicFile) -> bytes:
        try:
            content = (self.folder / str(file)).read_bytes()
        except OSError as error:
            raise EdfAuditError(f"The mirror's {file} cannot be read: {error.strerror}.") from None
        if hashlib.sha256(content).hexdigest() != file.sha256:
            raise EdfAuditError(
                f"The mirror's {file} has another SHA-256 than that of commit {file.commit[:7]}."
            )
        return content


@dataclass(frozen=True)
class Download:
    """Each file is fetched once, and kept in the cache only if its SHA-256 is right."""

    cache: Path
    address: str

    def __call__(self, file: PublicFile) -> bytes:
        import pooch

        url, downloader = self.address.format(**file._asdict()), pooch.HTTPDownloader(timeout=_TIMEOUT)
        try:
            saved = pooch.retrieve(
                url, f"sha256:{file.sha256}", file.sha256, self.cache, downloader=downloader
            )
        except ValueError:
            raise EdfAuditError(f"The download of {file} has the wrong SHA-256.") from None
        except OSError as error:
            raise EdfAuditError(f"{file} could not be downloaded: {error}") from None
        return Path(saved).read_bytes()
