"""Work that the sizes of one smooth share."""

import numpy as np

import edf_audit
from edf_audit.bases import kernel_basis


def test_an_audit_decomposes_a_kernel_once_for_all_its_rungs(monkeypatch):
    calls, decompose = [], kernel_basis.eigenfunctions
    monkeypatch.setattr(
        kernel_basis, "eigenfunctions", lambda *given: calls.append(given) or decompose(*given)
    )
    rng = np.random.default_rng(0)
    x = rng.uniform(size=400)
    edf_audit.audit("y ~ s(x)", data={"x": x, "y": rng.normal(np.sin(5 * x), 0.3)})
    assert len(calls) == 1
