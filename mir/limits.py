"""The sizes past which input is refused. `docs/limits.md` lists them for users."""

FILE_BYTES = 1 << 28
SCALAR_BITS = 1 << 13
LANES = 1 << 10
NESTING = 64
NAME_LENGTH = 1 << 14
VALUE_MEMBERS = 1 << 14  # scalars in one struct or array that is loaded, stored or passed whole
OBJECT_BYTES = 1 << 40
INLINED_INSTRUCTIONS = 1 << 21  # that inlining may add to a module
CACHED_ENTRIES = 200_000  # past this, the next module starts with empty caches
