"""Reads the Itanium-mangled names of OpenCL C's overloads, for what LLVM's types do not say.

`_Z3maxDv4_jS_` is `max(uint4, uint4)`: `Dv4_` is a vector, `j` is unsigned, `S_` repeats a type.
"""

import re

SIGNED, UNSIGNED, FLOATING = "signed", "unsigned", "floating"
SCALARS = {
    **dict.fromkeys("acsilx", SIGNED),
    **dict.fromkeys("bhtjmy", UNSIGNED),
    **dict.fromkeys(("f", "d", "Dh", "DF16_"), FLOATING),
    "v": "void",
}
_LENGTH = re.compile(r"[1-9][0-9]{0,3}")


def _source_name(text: str) -> tuple[str, str]:
    """A name that follows its length, and the rest."""
    length = _LENGTH.match(text)
    if length is None:
        return "", text
    end = length.end() + int(length[0])
    return (text[length.end() : end], text[end:]) if end <= len(text) else ("", text)


def split_name(name: str) -> tuple[str, str]:
    """The function's name, and the mangling of its parameters."""
    function, rest = _source_name(name[2:]) if name.startswith("_Z") else ("", "")
    return (function, rest) if function else (name, "")


def parameter_kinds(text: str) -> list[str]:
    """For each parameter, what is inside its pointers and vectors: a kind of number, or a name.

    It stops at anything that OpenCL C lacks, such as a template.
    """
    kinds: list[str] = []
    substitutions: list[str] = []
    layers = 0  # the pointers, qualifiers and vectors around the type being read
    while text:
        wrapper = re.match(r"P|U7_Atomic|Dv\d+_|(U3AS\d|U\dCL[a-z]+?(?=[A-Z])|[rVK])+", text)
        if wrapper:
            layers, text = layers + 1, text[wrapper.end() :]
            continue
        if code := next((code for code in SCALARS if text.startswith(code)), ""):
            kind, text = SCALARS[code], text[len(code) :]
        elif repeat := re.match(r"S([0-9A-Z]?)_", text):
            index = int(repeat[1], 36) + 1 if repeat[1] else 0
            if index >= len(substitutions):
                break
            kind, text = substitutions[index], text[repeat.end() :]
        else:
            kind, text = _source_name(text)
            if not kind:
                break
            layers += 1
        substitutions += [kind] * layers
        kinds.append(kind)
        layers = 0
    return kinds
