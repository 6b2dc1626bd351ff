"""Shader models. Each adds operations, and a driver runs all up to its own."""

import re

from mir.errors import Refusal
from mir.ir.module import Module

Model = tuple[int, int]
LOWEST, HIGHEST = (6, 0), (6, 8)


def spell(model: Model) -> str:
    return "{}.{}".format(*model)


def asked_for(module: Module) -> Model | None:
    """The option's model, else the triple's."""
    given = module.options.shader_model
    text = f"shadermodel{given}" if given else module.layout.triple
    if not (found := re.search(r"shadermodel(\d{1,9})(?:\.(\d{1,9}))?", text, re.ASCII)):
        return None
    model = int(found[1]), int(found[2] or 0)
    if not LOWEST <= model <= HIGHEST:
        advice = f"choose {spell(LOWEST)} to {spell(HIGHEST)} with --shader-model"
        raise module.source.error(1, f"shader model {spell(model)} is not supported", advice)
    return model


def model_of(module: Module) -> Model:
    """From legalization on, the options record the model that was chosen."""
    return asked_for(module) or LOWEST


def require(needed: Model, model: Model, what: str) -> None:
    if model < needed:
        message = f"{what} needs shader model {spell(needed)}, not {spell(model)}"
        raise Refusal(message, f"allow it with --shader-model {spell(needed)}")


def validator_version(model: Model) -> tuple[int, int]:
    """The oldest that knows the model, but at least the one that records the work-group size."""
    return 1, max(model[1], 6)
