"""Draws tensors and other arguments for ATen's ops."""

import math

import torch

FLOATS = torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16
INTEGERS = torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool
EXTENTS = 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 7, 9, 17
SPECIALS = math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, 0.5, -2.5


class Drawer:
    """Its tensors have one shape and dtype, unless they are asked for another."""

    def __init__(self, random):
        self.random, self.pick = random, lambda *options: random.choice(options)
        self.generator = torch.Generator().manual_seed(random.getrandbits(32))
        self.dtype, self.shape = self.any_dtype(), self.any_shape()
        self.has_specials = False

    def any_dtype(self):
        return self.pick(*FLOATS, *FLOATS, *INTEGERS)

    def any_shape(self, least=0, most=4):
        return [self.pick(*EXTENTS) for _ in range(self.random.randint(least, most))]

    def ranked(self, least, most=4):
        self.shape = self.any_shape(least, most)
        return self

    def floats(self):
        self.dtype = self.pick(*FLOATS)
        return self

    def filled(self):
        self.shape = [max(1, n) for n in self.shape]
        return self

    def special(self):
        self.has_specials = self.flag()
        return self

    def flag(self):
        return self.pick(False, True)

    def maybe(self, value):
        return self.pick(None, value, value)

    def number(self):
        return self.pick(0, 1, 2, 3, -1, -2, 7, True, 0.1, 0.5, -0.5, -1.7, 2.0)

    def laid_out(self, x):
        """The values with permuted, stepped or offset strides."""
        if self.flag():
            return x
        order, step = self.random.sample(range(x.ndim), x.ndim), self.pick(1, 1, 2)
        room = x.new_zeros([x.shape[n] * step + step - 1 for n in order])
        view = room[(slice(step - 1, None, step),) * x.ndim]
        return view.permute([order.index(n) for n in range(x.ndim)]).copy_(x)

    def tensor(self, shape=None, dtype=None):
        shape, dtype = self.shape if shape is None else shape, dtype or self.dtype
        x = 2 * torch.randn(shape, generator=self.generator, dtype=torch.float64)
        if not dtype.is_floating_point:
            x = x > 0 if dtype is torch.bool else (2 * x).long()
        elif self.has_specials:
            specials = torch.tensor(SPECIALS)[self.indices(shape, len(SPECIALS))]
            x = torch.where(self.indices(shape, 4) == 0, specials, x)
        if x.numel() > 1 and not self.random.randrange(10):
            return x.to(dtype).narrow(0, 0, 1).expand(shape)
        return self.laid_out(x.to(dtype))

    def tensors(self, count):
        return [self.tensor() for _ in range(count)]

    def smaller(self, shape=None):
        """A shape that broadcasts to it."""
        shape = self.shape if shape is None else shape
        return [self.pick(1, n, n, n) for n in shape[self.pick(0, 0, 1, 4) :]]

    def partner(self):
        return self.tensor(self.smaller(), self.pick(self.dtype, self.any_dtype()))

    def pair(self):
        return self.random.sample([self.tensor(), self.partner()], 2)

    def mask(self):
        return self.tensor(self.smaller(), torch.bool)

    def indices(self, shape, stop, start=0):
        return self.laid_out(torch.randint(start, max(1, stop), shape, generator=self.generator))

    def distinct(self, stop):
        return torch.randperm(stop, generator=self.generator)[: self.random.randint(0, stop)]

    def dim(self, extra=0):
        rank = max(1, len(self.shape) + extra)
        return self.random.randrange(-rank, rank)

    def dims(self, least=0):
        rank = len(self.shape)
        chosen = self.random.sample(range(rank), self.random.randint(least, rank))
        return [n - rank * self.flag() for n in chosen]

    def with_extent(self, dim, *extent):
        dim %= len(self.shape)
        return [*self.shape[:dim], *extent, *self.shape[dim + 1 :]]

    def bounds(self):
        return (
            self.pick(0, 1, -2, 3, 99, -99),
            self.pick(2, -1, 4, 2**63 - 1),
            self.pick(1, 1, 2, 3),
        )

    def as_dtype(self):
        return self.pick({}, {"dtype": self.any_dtype()})
