"""How large a model file may be. Every limit is far above what real models need; docs/files.md lists them."""

from __future__ import annotations

from edf_audit.model.errors import FileError

MB = 2**20

MAX_BYTES = 4096 * MB  # of a file, before and after decompression
MAX_DEPTH = 200  # containers inside containers
MAX_R_DEPTH = 5_000  # R nests a formula one level for each term, and environments through their parents
MAX_COEFFICIENTS = 10_000  # of one model
MAX_MODELS = 1_000  # in one file

# Measurements barely compress, so only a file of repeated bytes expands a hundredfold.
MAX_EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 640 * MB


def decompressed_limit(file_size: int) -> int:
    """The bytes that a compressed file of this size may hold."""
    return min(MAX_BYTES, max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * file_size))


def step_limit(file_size: int) -> int:
    """A pickle's instructions, or an R file's objects. Each takes a byte, so only compression passes this."""
    return 1_000_000 + file_size


def object_limit(file_size: int) -> int:
    """The containers and instances that a pickle may hold."""
    return 300_000 + file_size // 64


def covariance_limit(file_size: int) -> int:
    """The covariance entries of all the models in a file. Each takes bytes that do not compress."""
    return 4_000_000 + file_size


def check_limit(amount: float, limit: int, what: str) -> None:
    if amount > limit:
        raise FileError(f"it is past the limit of {limit:,} {what}")
