"""The validated configuration, and the files that it implies."""

import os
import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError
from snakemake.utils import validate

validate(config, "config.schema.yaml")
if config["size"] not in config["sizes"]:
    raise WorkflowError(f"size must be one of {', '.join(config['sizes'])}, not {config['size']}")

SIZE = config["sizes"][config["size"]]
RESULTS = config["results"]
GIVEN = Path(config["corpus"]).expanduser() if config["corpus"] else None
PUBLISHED = config["corpus"] == "published" and not (GIVEN / "analyses.json").is_file()
CORPUS = [GIVEN] if GIVEN and not PUBLISHED else []
FOLDERS = [Path("studies")] * (config["packaged"] in (True, "true")) + CORPUS
if PUBLISHED:
    FOLDERS = [Path(RESULTS, "corpus")]
if config["mirror"] and not (PUBLISHED and Path(config["mirror"]).expanduser().is_dir()):
    raise WorkflowError("mirror=DIR goes with corpus=published, and must be a folder")
if not FOLDERS:
    raise WorkflowError("packaged=false leaves no analyses; add corpus=DIR")
for folder in CORPUS:  # Snakemake would let the results of an earlier corpus stand
    if not (folder / "analyses.json").is_file():
        raise WorkflowError(f"there is no analyses.json in {folder}")

# Jobs use the Python that Snakemake is installed in, even if its environment is not activated.
os.environ.update(PATH=os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]))


def fits(*kinds):
    """The folder that each job of these kinds writes."""
    return [
        f"{RESULTS}/fits/{kind}/{job}-of-{SIZE[kind]['jobs']}"
        for kind in kinds
        for job in range(SIZE[kind]["jobs"])
    ]


def folder_options(*names):
    return [f"--{name}={Path(config[name]).expanduser()}" for name in names if config[name]]


def job_options(wildcards):
    """A corpus that was asked for is studied whole, at any size."""
    settings = {name: value for name, value in SIZE[wildcards.kind].items() if name != "jobs"}
    if "replicates" in settings:
        settings["seed"] = config["seed"]
    if GIVEN and wildcards.kind in ("corpus", "audits"):
        settings.pop("every", None)
    cache = folder_options("cache") if wildcards.kind == "verdicts" else []
    return [*(f"--{name}={value}" for name, value in settings.items()), *cache]


def mgcv_results(wildcards):
    if not CORPUS:
        raise WorkflowError("the comparison with mgcv needs corpus=DIR, with an mgcv_results.json")
    return CORPUS[0] / "mgcv_results.json"
