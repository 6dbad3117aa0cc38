"""Write the simulated files in examples/. It needs R with mgcv, as Rscript on the PATH."""

import pickle
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from pygam import LinearGAM, s

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
ROWS = 400

R_CODE = """
suppressMessages(library(mgcv))
data <- read.csv("data.csv")
fit <- gam(y ~ s(x) + s(z) + dose, data = data, method = "REML")
saveRDS(fit, "fit.rds", compress = "xz")
saveRDS(gam(y ~ s(x), data = data, method = "REML"), "only_x.rds", compress = "xz")
saveRDS(gam(y ~ s(z), data = data, method = "REML"), "only_z.rds", compress = "xz")
set.seed(1)
pdf(NULL)
writeLines(capture.output(gam.check(fit)), "gam_check.txt")
"""


def simulate() -> pd.DataFrame:
    generator = np.random.default_rng(1)
    x, z = generator.uniform(size=(2, ROWS))
    fast, slow = np.sin(12 * np.pi * x), np.sin(2 * np.pi * z)
    table = pd.DataFrame({"x": x, "z": z, "dose": 0.3 * fast + generator.normal(size=ROWS)})
    table["site"] = generator.choice(list("abcdefghij"), ROWS)
    table["y"] = 2 * x + 1.2 * fast + 1.1 * slow + generator.normal(scale=0.5, size=ROWS)
    table["count"] = generator.poisson(np.exp(1 + 0.6 * slow))
    return table.round(4)


def main() -> None:
    table = simulate()
    table.to_csv(EXAMPLES / "data.csv", index=False)
    table[["x", "z", "y"]].to_csv(EXAMPLES / "train.csv", index=False)
    gam = LinearGAM(s(0, n_splines=10) + s(1, n_splines=10)).fit(table[["x", "z"]].to_numpy(), table["y"])
    (EXAMPLES / "model.pkl").write_bytes(pickle.dumps(gam))
    subprocess.run(["Rscript", "-"], input=R_CODE, text=True, cwd=EXAMPLES, check=True)


if __name__ == "__main__":
    main()
