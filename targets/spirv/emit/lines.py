"""`OpLine`, for `-g`."""

from mir.errors import Source
from mir.text.locations import Location, Locations
from targets.spirv.builder import SpirvBuilder
from targets.spirv.encoding import header, lookup


class Lines:
    def __init__(self, b: SpirvBuilder, source: Source) -> None:
        self.b, self.locations = b, Locations(source)
        self.header = header(lookup("Op", "OpLine"), len(Location._fields))
        self.current: Location | None = None

    def words(self, origin: int, starts_block: bool) -> tuple[int, ...]:
        """What goes before an instruction. An OpLine holds until the next, or the block's end."""
        if starts_block:
            self.current = None
        location = self.locations.of(origin)
        if location is None or location == self.current:
            return ()
        self.current = location
        return self.header, self.b.OpString(location.path), location.line, location.column
