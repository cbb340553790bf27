"""Drawn arguments for each ATen op that the torch backend plans. A last dict has the keywords."""

import functools
import math

import torch

from erased.integrations.pytorch.rules.use import overloads

ARGUMENTS = {}


def arguments(names):
    def register(recipe):
        ARGUMENTS.update(dict.fromkeys(overloads(names), recipe))
        return recipe

    return register


for names, recipe in {
    """abs ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p log2 round rsqrt sin sinh
    sqrt tan tanh trunc bitwise_not neg sigmoid asin acos atan asinh acosh atanh logical_not isnan
    isinf reciprocal relu clone lift_fresh_copy sign sgn silu nan_to_num logit frac
    hardsigmoid hardswish mish zero max min all any alias detach
    squeeze""": lambda d: [d.special().tensor()],
    """atan2 fmax fmin hypot logaddexp maximum minimum copysign.Tensor fmod.Tensor remainder.Tensor
    bitwise_and.Tensor bitwise_or.Tensor bitwise_xor.Tensor bitwise_left_shift.Tensor
    __lshift__.Tensor bitwise_right_shift.Tensor __rshift__.Tensor logical_and logical_or
    logical_xor clamp_min.Tensor clamp_max.Tensor eq.Tensor ne.Tensor lt.Tensor le.Tensor
    gt.Tensor ge.Tensor floor_divide pow.Tensor_Tensor
    xlogy.Tensor""": lambda d: d.special().pair(),
    """copysign.Scalar fmod.Scalar remainder.Scalar bitwise_and.Scalar bitwise_or.Scalar
    bitwise_xor.Scalar __lshift__.Scalar __rshift__.Scalar clamp_min clamp_max eq.Scalar ne.Scalar
    lt.Scalar le.Scalar gt.Scalar ge.Scalar mul.Scalar div.Scalar pow.Tensor_Scalar fill.Scalar
    leaky_relu elu""": lambda d: [d.special().tensor(), d.number()],
    "remainder.Scalar_Tensor pow.Scalar": lambda d: [d.number(), d.special().tensor()],
    "mul.Tensor div.Tensor": lambda d: d.pick(d.special().pair(), [d.tensor(), d.number()]),
    "true_divide.Tensor": lambda d: d.pair(),
    "add.Tensor sub.Tensor rsub.Tensor": lambda d: [
        *d.pick(d.special().pair(), [d.tensor(), d.number()]), {"alpha": d.pick(1, d.number())}
    ],
    "add.Scalar sub.Scalar rsub.Scalar threshold softplus": lambda d: [
        d.tensor(), d.number(), d.number()
    ],
    "div.Tensor_mode": lambda d: [*d.pair(), {"rounding_mode": d.pick(None, "floor", "trunc")}],
    "div.Scalar_mode": lambda d: [
        d.tensor(), d.number(), {"rounding_mode": d.pick("floor", "trunc")}
    ],
    "where.self": lambda d: [d.mask(), *d.special().pair()],
    "_to_copy": lambda d: [d.tensor(), {"dtype": d.any_dtype()}],
    "copy copy_": lambda d: [d.tensor().clone(), d.partner()],
    "clamp": lambda d: [d.special().tensor(), d.maybe(d.number()), d.maybe(d.number())],
    "clamp.Tensor": lambda d: [d.special().tensor(), d.maybe(d.partner()), d.maybe(d.partner())],
    "hardtanh": lambda d: [d.special().tensor(), *d.pick([], [0, 6], [-0.3, 0.7])],
    "masked_fill.Scalar": lambda d: [d.tensor(), d.mask(), d.pick(-math.inf, d.number())],
    "masked_fill.Tensor": lambda d: [d.tensor(), d.mask(), d.tensor([])],
    "fill.Tensor": lambda d: [d.tensor(), d.tensor([], d.any_dtype())],
    "lerp.Scalar": lambda d: [*d.floats().tensors(2), d.pick(0, 0.1, 0.9, 1)],
    "lerp.Tensor": lambda d: d.floats().tensors(3),
    "addcdiv addcmul": lambda d: [*d.pair(), d.floats().tensor(), {"value": d.number()}],
    "log_sigmoid_forward": lambda d: [d.floats().tensor()],
    "gelu": lambda d: [d.floats().tensor(), {"approximate": d.pick("none", "tanh")}],
    "gelu_backward": lambda d: [*d.floats().tensors(2), {"approximate": d.pick("none", "tanh")}],
    """hardswish_backward mish_backward silu_backward sigmoid_backward
    tanh_backward""": lambda d: d.floats().tensors(2),
    # Eager's sixth is a float32 at any precision.
    "hardsigmoid_backward": lambda d: [d.tensor(None, torch.float32) for _ in range(2)],
    "threshold_backward": lambda d: [*d.special().tensors(2), d.number()],
    "leaky_relu_backward": lambda d: [*d.floats().tensors(2), 0.1, d.flag()],
    "hardtanh_backward softplus_backward": lambda d: [*d.floats().tensors(2), 0.5, 3],
    "elu_backward": lambda d: [d.floats().tensor(), 0.7, 1.1, 1, d.flag(), d.tensor()],
    "native_dropout_backward": lambda d: [d.floats().tensor(), d.tensor(None, torch.bool), 1.25],
    "glu": lambda d: [d.floats().tensor([*d.shape, 6]), -1],
    "glu_backward": lambda d: [d.floats().tensor([4, *d.shape]), d.tensor([8, *d.shape]), 0],
    "mse_loss smooth_l1_loss huber_loss": lambda d: [*d.floats().tensors(2), d.pick(0, 1, 2)],
    "mse_loss_backward": lambda d: [d.floats().filled().tensor([]), *d.tensors(2), d.pick(1, 2)],
    "smooth_l1_loss_backward huber_loss_backward": lambda d: [*d.floats().tensors(3), 0, 0.7],
    "binary_cross_entropy_with_logits": lambda d: [
        d.floats().tensor(), d.tensor().sigmoid(), d.maybe(d.tensor().sigmoid()), None,
        d.pick(0, 1, 2),
    ],
    # Shapes
    "view _unsafe_view": lambda d: [d.tensor().contiguous(), d.pick([-1], [1, *d.shape[::-1]])],
    "_reshape_alias": lambda d: [d.tensor().contiguous(), [math.prod(d.shape)], [1]],
    "squeeze.dim unbind.int": lambda d: [d.tensor(), d.dim()],
    "squeeze.dims flip": lambda d: [d.tensor(), d.dims()],
    "unsqueeze": lambda d: [d.tensor(), d.dim(1)],
    "expand": lambda d: [d.tensor(d.smaller()), d.shape],
    "permute": lambda d: [d.tensor(), d.dims(least=len(d.shape))],
    "t": lambda d: [d.ranked(0, 2).tensor()],
    "transpose.int": lambda d: [d.tensor(), d.dim(), d.dim()],
    "tril triu": lambda d: [d.ranked(2).tensor(), d.pick(0, 1, -2, 50)],
    "stack": lambda d: [[d.tensor(None, d.any_dtype()) for _ in range(d.pick(1, 3))], d.dim(1)],
    "cat": lambda d: [
        [d.ranked(1).tensor(), d.tensor([0]), d.floats().tensor(d.with_extent(n := d.dim(), 2))], n
    ],
    "slice.Tensor": lambda d: [d.ranked(1).tensor(), d.dim(), *d.bounds()],
    "select.int": lambda d: [d.ranked(1).tensor(), d.dim(), d.pick(0, 1, -1)],
    "split.Tensor": lambda d: [d.ranked(1).tensor(), d.pick(1, 2, 5), d.dim()],
    "split_with_sizes": lambda d: [d.ranked(1).tensor(), [1, 0, d.shape[n := d.dim()] - 1], n],
    "constant_pad_nd": lambda d: [
        d.tensor(), [d.pick(0, 1, 3, -1) for _ in range(2 * len(d.dims()))], d.number()
    ],
    "repeat": lambda d: [d.tensor(), [d.pick(1, 2, 3) for _ in range(len(d.shape) + d.flag())]],
    "roll": lambda d: [d.tensor(), [d.pick(1, -3, 20)], d.pick([], [d.dim()])],
    "slice_scatter": lambda d: [
        x := d.ranked(1).tensor().clone(),
        d.tensor(torch.ops.aten.slice(x, *(key := [d.dim(), *d.bounds()])).shape), *key,
    ],
    "slice_backward": lambda d: [
        torch.ops.aten.slice(d.ranked(1).tensor(), *(key := [d.dim(), *d.bounds()])),
        d.shape, *key,
    ],
    "select_scatter": lambda d: [
        d.ranked(1).tensor().clone(), d.tensor(d.with_extent(n := d.dim())), n, d.pick(0, 1, -1)
    ],
    "select_backward": lambda d: [
        d.tensor(d.ranked(1).with_extent(n := d.dim())), d.shape, n, d.pick(0, 1, -1)
    ],
    "zeros ones": lambda d: [d.shape, d.as_dtype()],
    "zeros_like ones_like": lambda d: [d.tensor(), d.as_dtype()],
    "new_zeros new_ones": lambda d: [d.tensor(), d.any_shape(), d.as_dtype()],
    "scalar_tensor": lambda d: [d.number(), d.as_dtype()],
    "full": lambda d: [d.shape, d.number(), d.as_dtype()],
    "full_like": lambda d: [d.tensor(), d.number(), d.as_dtype()],
    "new_full": lambda d: [d.tensor(), d.any_shape(), d.number(), d.as_dtype()],
    "arange": lambda d: [d.pick(0, 9, 100, 4.5), d.as_dtype()],
    "arange.start": lambda d: [d.number(), 40, d.as_dtype()],
    "arange.start_step": lambda d: [d.number(), d.pick(40, -40), d.number(), d.as_dtype()],
    # Reductions
    "sum mean": lambda d: d.pick([d.tensor(), d.as_dtype()], [d.special().tensor()]),
    "prod": lambda d: [d.ranked(0, 1).tensor(), d.as_dtype()],
    "sum.dim_IntList mean.dim": lambda d: [d.tensor(), d.maybe(d.dims()), d.flag(), d.as_dtype()],
    "prod.dim_int": lambda d: [d.tensor(), d.dim(), d.flag(), d.as_dtype()],
    "amax amin all.dims any.dims logsumexp": lambda d: [d.special().tensor(), d.dims(), d.flag()],
    "argmax argmin": lambda d: [d.special().tensor(), d.maybe(d.dim()), d.flag()],
    "max.dim min.dim all.dim any.dim": lambda d: [d.special().tensor(), d.dim(), d.flag()],
    "var_mean.correction var.correction std.correction": lambda d: [
        d.floats().tensor(), d.maybe(d.dims()),
        {"correction": d.pick(None, 0, 2), "keepdim": d.flag()},
    ],
    "linalg_vector_norm": lambda d: [
        d.floats().tensor(), d.pick(2, 2, 1, 0, 3, -1, math.inf, -math.inf), d.maybe(d.dims()),
        d.flag(),
    ],
    "cumsum cumprod": lambda d: [d.tensor(), d.dim(), d.as_dtype()],
    "_softmax _log_softmax": lambda d: [d.floats().special().tensor(), d.dim(), False],
    "_safe_softmax": lambda d: [d.floats().tensor().masked_fill(d.mask(), -math.inf), d.dim()],
    "_softmax_backward_data": lambda d: [*d.floats().tensors(2), d.dim(), d.dtype],
    "_log_softmax_backward_data": lambda d: [
        d.floats().tensor(), -d.tensor().abs(), d.dim(), d.dtype
    ],
}.items():  # fmt: skip
    arguments(names)(recipe)

ARGUMENTS[torch.ops.prims.convert_element_type.default] = lambda d: [d.tensor(), d.any_dtype()]
ARGUMENTS[torch.ops.prims.fma.default] = lambda d: d.floats().tensors(3)


def _factors(d, *shapes):
    extents = dict(zip("bmkn", d.any_shape(4, 4), strict=True))
    d.dtype = torch.int64 if d.dtype is torch.bool else d.dtype
    return [d.tensor([extents[axis] for axis in shape]) for shape in shapes]


def _sum_of_product(d, *shapes):
    *factors, result = _factors(d, *shapes)
    scales = {"beta": d.pick(1, d.number()), "alpha": d.pick(1, d.number())}
    return [d.tensor(d.smaller(result.shape)), *factors, scales]


arguments("mm")(lambda d: _factors(d, "mk", "kn"))
arguments("bmm")(lambda d: _factors(d, "bmk", "bkn"))
arguments("mv")(lambda d: _factors(d, "mk", "k"))
arguments("dot")(lambda d: _factors(d, "k", "k"))
arguments("addmm")(lambda d: _sum_of_product(d, "mk", "kn", "mn"))
arguments("baddbmm")(lambda d: _sum_of_product(d, "bmk", "bkn", "bmn"))
arguments("addmv")(lambda d: _sum_of_product(d, "mk", "k", "m"))


arguments("_int_mm")(lambda d: [x.to(torch.int8) for x in _factors(d, "mk", "kn")])


@arguments("_weight_int8pack_mm")
def _quantised_product(d):
    rows, columns = d.ranked(2, 2).filled().shape
    x, scales = (d.tensor(shape, torch.float32).contiguous() for shape in ([rows, 32], [columns]))
    return [x, d.tensor([columns, 32], torch.int8).contiguous(), scales]


@arguments("_scaled_dot_product_flash_attention_for_cpu")
def _attention(d):
    batch, shared, rows, depth = d.floats().ranked(4).filled().shape
    batch, shared, rows = d.pick(*[(batch, shared, rows)] * 4, (1, 2, 200))
    columns, heads = d.pick(rows, 6), shared * d.pick(1, 1, 2)
    query, key, value = (
        d.tensor([batch, *n, depth]).contiguous().transpose(1, 2) / 2
        for n in ((rows, heads), (columns, shared), (columns, shared))
    )
    mask = d.tensor([batch, d.pick(1, heads), rows, columns]).contiguous()
    mask = d.pick(None, mask.masked_fill(mask < -1, -math.inf))
    options = {"attn_mask": mask, "scale": d.maybe(0.3)}
    return [query, key, value, 0.0, mask is None and d.flag(), options]


@arguments("_scaled_dot_product_flash_attention_for_cpu_backward")
def _attention_backward(d):
    *forward, options = _attention(d)
    results = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(*forward, **options)
    grad = d.tensor(results[0].shape).contiguous() / 8
    return [grad, *forward[:3], *results, *forward[3:], options]


@arguments("convolution")
def _convolution(d):
    rank, groups, is_transposed = d.pick(1, 2, 2, 3), d.pick(1, 1, 2, 3), d.pick(False, False, True)
    d.dtype = d.pick(torch.float64, torch.float64, torch.float32, torch.bfloat16)

    def each(*options):
        return [d.pick(*options) for _ in range(rank)]

    inner, outer, strides = d.pick(1, 2, 9), d.pick(1, 3, 17), each(1, 1, 2, 3)
    x = d.tensor([d.pick(1, 2), groups * inner, *each(5, 7, 8)])
    channels = [groups * inner, outer] if is_transposed else [groups * outer, inner]
    kernel, bias = d.tensor(channels + each(1, 2, 3)) / 16, d.maybe(d.tensor([groups * outer]))
    extra = [d.pick(0, n - 1) * is_transposed for n in strides]
    return [x, kernel, bias, strides, each(0, 1, 2), each(1, 1, 2), is_transposed, extra, groups]


@arguments("convolution_backward")
def _convolution_backward(d):
    x, kernel, _, *options = forward = _convolution(d)
    grad = d.tensor(torch.convolution(*forward).shape) / 16
    return [grad, x, kernel, grad.shape[1:2], *options, [d.flag(), True, d.flag()]]


@arguments("native_layer_norm")
def _layer_norm(d):
    shape = d.floats().ranked(1).filled().shape[d.pick(-1, -2) :]
    return [d.tensor(), shape, d.maybe(d.tensor(shape)), d.maybe(d.tensor(shape)), 0.1]


@arguments("native_layer_norm_backward")
def _layer_norm_backward(d):
    x, shape, weight, bias, _ = forward = _layer_norm(d)
    _, mean, scale = torch.native_layer_norm(*forward)
    wanted = [True, weight is not None, bias is not None and d.flag()]
    return [d.tensor(), x, shape, mean, scale, weight, bias, wanted]


@arguments("native_group_norm")
def _group_norm(d):
    batch, each, *pixels = d.floats().ranked(2).filled().shape
    channels = each * (groups := d.pick(1, 2, 3))
    x, affine = d.tensor([batch, channels, *pixels]), [d.maybe(d.tensor([channels])) for _ in "wb"]
    affine = [x if x is None else x.contiguous() for x in affine]
    return [x.contiguous(), *affine, batch, channels, math.prod(pixels), groups, 0.1]


@arguments("_native_batch_norm_legit_no_training")
def _batch_norm(d):
    channels = d.floats().ranked(2).filled().shape[1:2]
    weight, bias, mean, variance = (d.tensor(channels).contiguous() for _ in range(4))
    return [d.tensor(), d.maybe(weight), d.maybe(bias), mean, variance.abs(), 0.1, 0.1]


@arguments("nll_loss_forward")
def _nll_loss(d):
    *rows, classes = d.floats().ranked(1, 2).filled().shape
    weight = d.maybe(d.tensor([classes]).abs() + 1)
    return [d.tensor(), d.indices(rows, classes), weight, d.pick(0, 1, 2), d.pick(-100, 1)]


@arguments("nll_loss_backward")
def _nll_loss_backward(d):
    loss, total = torch.ops.aten.nll_loss_forward(*(forward := _nll_loss(d)))
    return [d.tensor(loss.shape), *forward, total]


arguments("embedding")(
    lambda d: [d.ranked(2, 2).tensor(), d.indices(d.any_shape(0, 2), d.shape[0])]
)
arguments("embedding_dense_backward")(
    lambda d: [d.floats().tensor([*d.shape, 3]), d.indices(d.shape, 90), 90, d.pick(-1, 2), False]
)
arguments("index_select")(
    lambda d: [d.ranked(1).tensor(), n := d.dim(), d.indices(d.any_shape(0, 1), d.shape[n])]
)


@arguments("index_copy index_add")
def _rows(d):
    x, dim = d.ranked(1).tensor(), d.dim()
    rows = d.distinct(d.shape[dim])
    return [x, dim, rows, d.tensor(d.with_extent(dim, len(rows)))]


@arguments("index.Tensor")
def _subscript(d):
    x, shape = d.ranked(1).filled().tensor(), d.any_shape(0, 2)
    *key, last = [d.indices(d.smaller(shape), n, -n) for n in d.shape[: d.pick(1, 2, 4)]]
    return [x, [*map(d.maybe, key), last]]


@arguments("index_put")
def _assignment(d):
    """Equal values, unless they add up: which of two writes lasts is not defined."""
    x, key = _subscript(d)
    shape = torch.ops.aten.index(x, key).shape
    return [x, key, *d.pick([d.tensor(d.smaller(shape)), True], [d.tensor([]), False])]


@arguments("gather")
def _gather(d):
    x, dim = d.ranked(1).filled().tensor(), d.dim()
    shape = [d.pick(n, n, max(1, n - 1)) for n in d.with_extent(dim, d.pick(1, 4))]
    return [x, dim, d.indices(shape, d.shape[dim])]


arguments("scatter.value")(lambda d: [*_gather(d), d.number()])
arguments("scatter.src scatter_add")(
    lambda d: [*(picks := _gather(d)), d.tensor([n + d.flag() for n in picks[2].shape])]
)


def _pooling(d, rank):
    space = [d.pick(3, 4, 7, 8, 9) for _ in range(rank)]
    x = d.floats().special().tensor([*d.ranked(1, 2).filled().shape, *space])
    window = [d.pick(1, 2, 3, 3, 6 - rank) for _ in space][: d.pick(1, rank, rank)]
    steps = d.pick([], [1], [2] * rank, [3, 1, 2][:rank])
    return [x.round(), window, steps, [d.pick(0, n // 2) for n in window]]


def _max_pool(rank, d):
    return [*_pooling(d, rank), [d.pick(1, 1, 2)], d.flag()]


def _max_pool_backward(rank, d):
    (op,), forward = overloads(f"max_pool{rank}d_with_indices"), _max_pool(rank, d)
    _, indices = op(*forward)
    return [d.tensor(indices.shape), *forward, indices]


def _average_pool(rank, d):
    return [*_pooling(d, rank), d.flag(), d.flag(), d.pick(None, None, 3)]


def _average_pool_backward(rank, d):
    (op,), forward = overloads(f"avg_pool{rank}d"), _average_pool(rank, d)
    return [d.tensor(op(*forward).shape), *forward]


for rank in (2, 3):
    for name, recipe in {
        f"max_pool{rank}d_with_indices": _max_pool,
        f"max_pool{rank}d_with_indices_backward": _max_pool_backward,
        f"avg_pool{rank}d": _average_pool,
        f"avg_pool{rank}d_backward": _average_pool_backward,
    }.items():
        arguments(name)(functools.partial(recipe, rank))


arguments("sort.stable")(
    lambda d: [d.special().tensor(), {"stable": True, "dim": d.dim(), "descending": d.flag()}]
)


def _without_ties(d):
    count = math.prod(d.ranked(1, 2).shape)
    items = torch.randperm(count, generator=d.generator).to(d.pick(torch.float32, torch.int64))
    if count and items.is_floating_point():
        items[0] = math.nan
    return d.laid_out(items.reshape(d.shape))


arguments("sort")(lambda d: [_without_ties(d), d.dim(), d.flag()])
arguments("topk")(lambda d: [_without_ties(d), d.pick(0, 1, 2, 3), d.dim(), d.flag()])


@arguments("_weight_norm_interface")
def _weight_norm(d):
    shape = d.floats().ranked(2, 3).filled().shape
    gains = d.tensor([shape[0]] + [1] * (len(shape) - 1))
    return [d.tensor().contiguous(), gains.contiguous(), 0]


@arguments("_adaptive_avg_pool2d")
def _adaptive_pool(d):
    x = d.floats().tensor([*d.ranked(1, 2).filled().shape, 6, 12])
    return [x, [d.pick(1, 2, 3, 6), d.pick(2, 3, 4, 4, 5)]]


@arguments("_adaptive_avg_pool2d_backward")
def _adaptive_pool_backward(d):
    x, shape = _adaptive_pool(d)
    return [d.tensor([*x.shape[:-2], *shape]), x]


@arguments("_native_batch_norm_legit_functional")
def _learning_batch_norm(d):
    x, *statistics, momentum, epsilon = _batch_norm(d)
    return [d.tensor([5, *x.shape[1:]]), *statistics, True, momentum, epsilon]


@arguments("native_batch_norm_backward")
def _batch_norm_backward(d):
    x, weight, _, *running = (forward := _learning_batch_norm(d))[:5]
    _, mean, scale, *_ = torch.ops.aten._native_batch_norm_legit_functional(*forward)
    wanted = [weight is None or d.flag(), weight is not None, weight is not None]
    return [d.tensor(x.shape), x, weight, *running, mean, scale, d.flag(), 0.1, wanted]
