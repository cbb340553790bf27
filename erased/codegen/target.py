"""What a back end is: a table of the operations that it has, and an encoder for each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, NamedTuple, TypeAlias


class Address(NamedTuple):
    """Memory at an offset from a general register."""

    base: int
    offset: int


Place: TypeAlias = int | Address  # an integer is a vector register
# Takes the destination, the sources and the literal. Only the last source may be in memory.
Encoder: TypeAlias = Callable[[int, Sequence[Place], int], bytes]


class Form(NamedTuple):
    """One way to do an operation, as an instruction or a few. `order` says which of its arguments
    each source is. If it `overwrites`, its first source is its destination too."""

    encode: Encoder
    order: tuple[int, ...]
    takes_memory: bool = False
    overwrites: bool = False


class Target(ABC):
    """An instruction set. Its `forms` are keyed by the names in `vectors.py`.

    Emitted code is a function of four words, which arrive in the general registers `scratch`,
    `constants`, `flag` and `count`. It returns `flag`.
    """

    name: ClassVar[str]
    vector_bytes: ClassVar[int]
    vector_count: ClassVar[int]
    forms: ClassVar[Mapping[str, Sequence[Form]]]
    scratch: ClassVar[int]
    constants: ClassVar[int]
    flag: ClassVar[int]
    count: ClassVar[int]
    left: ClassVar[int]
    moved: ClassVar[int]
    spare: ClassVar[int]
    pointers: ClassVar[tuple[int, ...]]

    def for_lanes(self, lane: int) -> "Target":
        """Return the back end for a loop whose lanes have so many bytes."""
        return self

    @abstractmethod
    def enter(self, pointers: int) -> bytes:
        """Start the function, which will use the first so many `pointers`."""

    @abstractmethod
    def leave(self, pointers: int) -> bytes:
        """Return from the function."""

    @abstractmethod
    def combine(self, op: str, dest: int, source: int) -> bytes:
        """Do `dest op= source`, where `op` is "=", "+" or "-"."""

    @abstractmethod
    def modify(self, op: str, dest: int, number: int) -> bytes:
        """Do `dest op= number`, where `op` is "=", "+", "*", "&" or ">>"."""

    @abstractmethod
    def read(self, dest: int, address: Address) -> bytes:
        """Load a word."""

    @abstractmethod
    def add_word(self, dest: int, address: Address) -> bytes:
        """Add a word from memory."""

    @abstractmethod
    def write(self, address: Address, source: int) -> bytes:
        """Store a word."""

    @abstractmethod
    def jump(self, distance: int, test: tuple[int, str, int] | None) -> bytes:
        """Skip so many of the bytes that follow, if (register, "<" or ">=", number) holds, or if
        there is no test. The length of this code does not depend on the distance."""

    @abstractmethod
    def prefetch(self, address: Address) -> bytes:
        """Ask for a cache line. It never faults."""
