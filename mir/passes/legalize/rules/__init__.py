"""The shared rules. Importing a file registers its rules."""

from mir.passes.legalize.rules import (  # noqa: F401
    arithmetic,
    atomics,
    bit_counts,
    booleans,
    control,
    conversions,
    copies,
    division,
    elementary,
    floats,
    groups,
    library,
    masked,
    memory,
    packing,
    pointers,
    resizing,
    saturating,
    shifts,
    vectors,
)
