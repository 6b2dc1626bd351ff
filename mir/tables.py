"""The general-purpose tables that hot loops are built from. Id 0 always means "none"."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from mir.jit import Column, Table, column, hot, hot_loop, truncate, zeros

Item = TypeVar("Item", bound=Hashable)

HASH_MASK = 0x7FFFFFFF
HASH_MULTIPLIER = 0x9E3779B1


class Registry(Generic[Item]):
    """Numbers Python objects, so that columns can refer to them."""

    def __init__(self) -> None:
        self.ids: dict[Item, int] = {}
        self.items: list[Item] = [None]  # type: ignore[list-item]

    def id(self, item: Item) -> int:
        number = self.ids.get(item)
        if number is None:
            number = self.ids[item] = len(self.items)
            self.items.append(item)
            self.added(item)
        return number

    def added(self, item: Item) -> None:
        """Lets a subclass describe a new item in columns."""

    def __getitem__(self, number: int) -> Item:
        return self.items[number]

    def __len__(self) -> int:
        return len(self.items)


class Lists(Table):
    """Numbered lists of integers, stored end to end. List 0 is empty."""

    first: Column
    items: Column

    def __init__(self) -> None:
        self.first = zeros(2)
        self.items = column()

    def count(self) -> int:
        return len(self.first) - 1

    def span(self, number: int) -> range:
        """Where in `items` the list lies."""
        return range(self.first[number], self.first[number + 1])

    def size(self, number: int) -> int:
        return self.first[number + 1] - self.first[number]

    def item(self, number: int, index: int) -> int:
        return self.items[self.first[number] + index]

    def add(self, item: int) -> None:
        self.items.append(item)

    def close(self) -> int:
        """End the list that `add` has been filling, and return its number."""
        self.first.append(len(self.items))
        return len(self.first) - 2

    def group(self, keys: Column, values: Column, count: int) -> None:
        """Fill lists 1 to `count - 1` with the values of each key, by a counting sort."""
        while len(self.first) <= count:
            self.first.append(0)
        for key in keys:
            self.first[key] += 1
            self.items.append(0)
        for key in range(count):
            self.first[key + 1] += self.first[key]
        for at in range(len(keys) - 1, -1, -1):
            self.first[keys[at]] -= 1
            self.items[self.first[keys[at]]] = values[at]

    def group_indices(self, keys: Column, count: int) -> None:
        """Like `group`, with the place of each key as its value."""
        self.group(keys, keys, count)
        for at in range(len(keys)):
            self.items[self.first[keys[at]]] = at
            self.first[keys[at]] += 1
        for key in range(count - 1, 0, -1):
            self.first[key] = self.first[key - 1]
        self.first[0] = 0

    def append(self, items: Iterable[int]) -> int:
        """Add a whole list, from Python."""
        self.items.extend(items)
        return self.close()

    def __getitem__(self, number: int) -> Column:
        return self.items[self.first[number] : self.first[number + 1]]


class Interner(Lists):
    """A hash table that gives equal lists one number: `add` the items, then call `intern`."""

    hashes: Column
    buckets: Column

    def __init__(self) -> None:
        super().__init__()
        self.hashes = zeros(1)
        self.buckets = zeros(64)

    def intern(self) -> int:
        start, end = self.first[len(self.first) - 1], len(self.items)
        code = 1
        for at in range(start, end):
            code = (code * 1031 + self.items[at]) & HASH_MASK
        code = scramble(code)
        mask = len(self.buckets) - 1
        bucket = code & mask
        while self.buckets[bucket]:
            number = self.buckets[bucket]
            if self.hashes[number] == code and self.equals(number, start, end):
                truncate(self.items, start)
                return number
            bucket = (bucket + 1) & mask
        number = self.close()
        self.buckets[bucket] = number
        self.hashes.append(code)
        if 2 * number > mask:
            self.rehash()
        return number

    def pair(self, first: int, second: int) -> int:
        self.items.append(first)
        self.items.append(second)
        return self.intern()

    def is_new(self, first: int, second: int) -> bool:
        count = self.count()
        return self.pair(first, second) == count

    def equals(self, number: int, start: int, end: int) -> bool:
        offset = self.first[number] - start
        if self.first[number + 1] - offset != end:
            return False
        for at in range(start, end):
            if self.items[at] != self.items[at + offset]:
                return False
        return True

    def rehash(self) -> None:
        for bucket in range(len(self.buckets)):
            self.buckets[bucket] = 0
            self.buckets.append(0)
        mask = len(self.buckets) - 1
        for number in range(1, len(self.hashes)):
            bucket = self.hashes[number] & mask
            while self.buckets[bucket]:
                bucket = (bucket + 1) & mask
            self.buckets[bucket] = number


class Memo(Interner):
    """Remembers a number for each key: `values[memo.key()]` is 0 until it is set."""

    values: Column

    def __init__(self) -> None:
        super().__init__()
        self.values = zeros(1)

    def key(self) -> int:
        number = self.intern()
        if number == len(self.values):
            self.values.append(0)
        return number

    def pair_key(self, first: int, second: int) -> int:
        self.items.append(first)
        self.items.append(second)
        return self.key()


@hot
def scramble(code: int) -> int:
    return (code * HASH_MULTIPLIER >> 20) & HASH_MASK


@hot
def get(values: Column, index: int) -> int:
    """Read a column as if zeros followed its end."""
    return values[index] if index < len(values) else 0


@hot
def put(values: Column, index: int, value: int) -> None:
    """Write a column, padding it with zeros if it is too short."""
    while len(values) <= index:
        values.append(0)
    values[index] = value


@hot
def find_root(parents: Column, member: int) -> int:
    """Union-find with path halving. A root's parent is 0."""
    while parents[member]:
        if parents[parents[member]]:
            parents[member] = parents[parents[member]]
        member = parents[member]
    return member


def places_by_key(keys: Column, count: int) -> Lists:
    """For each key below `count`, the places in `keys` that hold it."""
    lists = Lists()
    _group_places(keys, count, column(), lists)
    return lists


@hot_loop
def _group_places(keys: Column, count: int, places: Column, lists: Lists) -> None:
    for place in range(len(keys)):
        places.append(place)
    lists.group(keys, places, count)
