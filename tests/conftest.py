import os
import sys
from pathlib import Path

import dxc
import pytest
from hypothesis import HealthCheck, settings

import mir.ir.context
import mir.jit

os.environ["GMIR_VERIFY"] = "1"
os.environ["GMIR_TRACEBACK"] = "1"
os.environ.setdefault("GMIR_DXCOMPILER", dxc.library_path())
os.environ.setdefault("OCL_ICD_VENDORS", str(Path(sys.prefix, "lib", "libintelocl.so")))

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Each tier keeps its own caches, so that neither only replays what the other has recorded.
CONTEXTS = {"python": mir.ir.context.Context(), "machine-code": mir.ir.context.Context()}


@pytest.fixture(params=list(CONTEXTS))
def tier(request, monkeypatch):
    """Runs a test once in each tier."""
    native = request.param == "machine-code"
    for field in ("forced", "native", "may_compile"):
        monkeypatch.setattr(mir.jit.tier, field, native)
    monkeypatch.setattr(mir.ir.context, "_shared", CONTEXTS[request.param])
    return request.param
