"""What a compilation can be asked for. Printed MIR records these, so that it resumes alike."""

import re
from typing import Any, NamedTuple

from mir.errors import UsageError

STAGES = ("read", "prepare", "combine", "legalize", "regbankselect", "select")
FORMAT_VERSION = 1  # of printed MIR

# How each option is written, on the command line and in printed MIR.
_SYNTAX = {
    "optimize": (r"[01]", "0 or 1"),
    "local_size": (r"[1-9]\d{0,8}(,[1-9]\d{0,8}){0,2}", "X[,Y[,Z]], each at least 1"),
    "local_arg_bytes": (r"[1-9]\d{0,8}", "a number of bytes, at least 1"),
    "max_registers": (r"[1-9]\d{0,3}", "a number of registers, at least 1"),
    "spirv_version": (r"1\.[0-6]", "1.0 to 1.6"),
    "shader_model": (r"6\.[0-8]", "6.0 to 6.8"),
    "cpu": (r"gfx[0-9a-z-]{3,20}", "a processor's name, such as gfx1100"),
    "debug": (r"true|false", "true or false"),
}


class Options(NamedTuple):
    """None means "not given": the module's own choice holds, or else the default."""

    target: str | None = None
    optimize: int | None = None
    entry: str | None = None
    local_size: tuple[int, ...] | None = None
    local_arg_bytes: int | None = None
    max_registers: int | None = None
    spirv_version: str | None = None
    shader_model: str | None = None
    cpu: str | None = None
    debug: bool | None = None
    disabled_rules: tuple[str, ...] | None = None

    @classmethod
    def parse(cls, field: str, text: str) -> "Options":
        """Options with one field set."""
        if field in _SYNTAX:
            text = text.replace(" ", "")
            if not re.fullmatch(_SYNTAX[field][0], text, re.ASCII):
                raise UsageError(
                    f"{field.replace('_', '-')} must be {_SYNTAX[field][1]}, not '{text}'"
                )
        value: Any = text
        if field == "local_size":
            value = (*map(int, text.split(",")), 1, 1)[:3]
        elif field == "disabled_rules":
            value = tuple(sorted(set(text.split(",")) - {""}))
        elif field in ("optimize", "local_arg_bytes", "max_registers", "debug"):
            value = text == "true" if field == "debug" else int(text)
        return cls(**{field: value})

    @classmethod
    def checked(cls, **given: Any) -> "Options":
        options = cls()
        for field, value in given.items():
            if field not in cls._fields:
                raise TypeError(f"there is no option '{field}'")
            if value is not None:
                options = cls.parse(field, spell_option(value)).over(options)
        return options

    def over(self, older: "Options") -> "Options":
        """These options, and `older` where they are not given."""
        return older._replace(
            **{key: new for key, new in self._asdict().items() if new is not None}
        )


def spell_option(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
