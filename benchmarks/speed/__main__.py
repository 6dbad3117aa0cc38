"""``python -m benchmarks.speed``."""

from __future__ import annotations

import os

# Set before any library loads, and inherited by R and by the commands that are timed.
os.environ |= dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
# An installed package has its bytecode, as R's packages do.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

if __name__ == "__main__":
    from benchmarks.speed.sections import main

    main()
