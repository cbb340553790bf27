"""Generate text with distilgpt2, in NumPy and with one plan.

The plan has free extents, so it takes the prompt and then each token, while the key-value caches
grow. It updates those in place.

Needs `pip install ".[gpt2]"`, and downloads distilbert/distilgpt2 from Hugging Face. With
`--random` it uses small random weights, and needs neither.
"""

import argparse
import time

import numpy as np

import erased as er

MODEL = "distilbert/distilgpt2"
HEAD_SIZE = 64


def load():
    """The weights, and the tokenizer."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    return {name.removeprefix("transformer."): x for name, x in weights.items()}, tokenizer


def random_weights(width=128, layers=2, vocabulary=500):
    """A small model of the same form."""
    shapes = {"wte": (vocabulary, width), "wpe": (1024, width), "ln_f": (width,)}
    for layer in range(layers):
        for name, shape in [
            ("ln_1", (width,)),
            ("attn.c_attn", (width, 3 * width)),
            ("attn.c_proj", (width, width)),
            ("ln_2", (width,)),
            ("mlp.c_fc", (width, 4 * width)),
            ("mlp.c_proj", (4 * width, width)),
        ]:
            shapes[f"h.{layer}.{name}"] = shape
    rng = np.random.default_rng(0)
    return {
        f"{name}.{part}": rng.normal(len(size) == 1 and part == "weight", 0.05, size).astype("f4")
        for name, shape in shapes.items()
        for part, size in [("weight", shape), ("bias", shape[-1:])]
    }


def numpy_store(cache, rows, start):
    """Write the last positions of a cache, the NumPy way."""
    cache[:, start:] = rows
    return cache


def erased_store(cache, rows, start):
    """The same as a value. `inplace=` makes it cost the rows alone."""
    return er.ops.dynamic_update_slice(cache, rows, [0, start, 0])


def make_step(weights, library, store):
    """New tokens through the model. Each cache has room for them at its end, and no more. Gives
    the new caches, then the last token's logits."""

    def norm(x, name):
        centred = x - x.mean(-1, keepdims=True)
        deviation = np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
        return centred / deviation * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def step(*arguments):
        *caches, tokens = arguments
        count, length = tokens.shape[0], caches[0].shape[1]
        places, start = library.arange(length), length - count
        x = library.take(weights["wte.weight"], tokens, 0)
        x = x + library.take(weights["wpe.weight"], places[start:], 0)
        visible, updated = places <= places[start:, None], []
        for layer in range(len(caches) // 2):
            mixed = linear(norm(x, f"h.{layer}.ln_1"), f"h.{layer}.attn.c_attn")
            heads = mixed.reshape(count, 3, x.shape[1] // HEAD_SIZE, HEAD_SIZE)
            query, key, value = heads.transpose(1, 2, 0, 3)
            keys = store(caches[2 * layer], key, start)
            values = store(caches[2 * layer + 1], value, start)
            updated += [keys, values]
            scores = np.where(visible, query @ keys.mT / HEAD_SIZE**0.5, -np.inf)
            attention = np.exp(scores - scores.max(-1, keepdims=True))
            attended = attention / attention.sum(-1, keepdims=True) @ values
            x = x + linear(attended.transpose(1, 0, 2).reshape(x.shape), f"h.{layer}.attn.c_proj")
            h = linear(norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc")
            h = 0.5 * h * (1 + np.tanh(0.7978845608 * (h + 0.044715 * h * h * h)))
            x = x + linear(h, f"h.{layer}.mlp.c_proj")
        return (*updated, weights["wte.weight"] @ norm(x[-1], "ln_f"))

    return step


def generate(step, caches, prompt, length):
    """Greedy decoding. Gives the tokens, each step's logits, and tokens a second."""
    tokens, history, done, start = list(prompt), [], 0, time.perf_counter()
    while len(tokens) < length:
        filled = [cache[:, : len(tokens)] for cache in caches]
        history.append(step(*filled, np.array(tokens[done:]))[-1])
        done = len(tokens)
        tokens.append(int(history[-1].argmax()))
    return tokens, np.array(history), len(history) / (time.perf_counter() - start)


def main():
    """Run both versions, and compare them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The quickest way to move an array is")
    parser.add_argument("--tokens", type=int, default=48, help="how many to add")
    parser.add_argument("--random", action="store_true")
    options = parser.parse_args()
    weights, tokenizer = (random_weights(), None) if options.random else load()
    prompt = tokenizer.encode(options.prompt).ids if tokenizer else [1, 2, 3]
    length, count = len(prompt) + options.tokens, 2 * sum("ln_1.bias" in name for name in weights)
    shape = (len(weights["ln_f.bias"]) // HEAD_SIZE, length, HEAD_SIZE)

    plain = make_step(weights, np, numpy_store)
    layouts = [er.Layout("f4", (shape[0], None, HEAD_SIZE))] * count + [er.Layout("i8", (None,))]
    program = er.trace(make_step(weights, er.ops, erased_store), *layouts)
    plan = program.compile(*layouts, inplace={n: n for n in range(count)})
    runs = [
        generate(step, [np.zeros(shape, "f4") for _ in range(count)], prompt, length)
        for step in (plan, plain, plan)  # the first run compiles, and is not reported
    ][1:]
    np.testing.assert_allclose(runs[1][1], runs[0][1], rtol=1e-4, atol=1e-3)
    print(tokenizer.decode(runs[1][0]).strip() if tokenizer else runs[1][0])
    print(f"tokens a second: NumPy {runs[0][2]:.1f}, erased {runs[1][2]:.1f}; the logits match")


if __name__ == "__main__":
    main()
