"""The target's own combines. A module here adds its rules with `@combine(..., into=COMBINES)`."""

from targets.amdgpu.combines import addresses, pairs  # noqa: F401
from targets.amdgpu.combines.registry import COMBINES, LEGAL_COMBINES

__all__ = ["COMBINES", "LEGAL_COMBINES"]
