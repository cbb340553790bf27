"""Whole models under torch.compile. `make test-models` runs these, and downloads the weights."""

import logging

import pytest
import torch
import transformers

TEXTS = [
    "A plan is checked once, and replayed many times.",
    "Strides matter.",
    "So does trust, too.",
]
MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": (transformers.AutoModel, "last_hidden_state"),
    "distilbert/distilgpt2": (transformers.AutoModelForCausalLM, "logits"),
}


@pytest.fixture
def lines(caplog):
    torch.compiler.reset()
    caplog.set_level(logging.INFO, "erased.torch")
    return lambda: [x.message for x in caplog.records if x.name == "erased.torch"]


def loaded(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = MODELS[name][0].from_pretrained(name).eval()
    return model, lambda texts: tokenizer(texts, padding=True, return_tensors="pt")


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_planned_whole_for_each_batch(name, lines):
    (model, tokenize), output = loaded(name), MODELS[name][1]
    compiled = torch.compile(model, backend="erased")
    for texts in (TEXTS, TEXTS[1:], [text * 9 for text in TEXTS]):
        with torch.no_grad():
            result, expected = (way(**tokenize(texts))[output] for way in (compiled, model))
        torch.testing.assert_close(result, expected, rtol=2e-5, atol=2e-4, check_stride=True)
    assert lines() and all(line.endswith("left to torch: nothing") for line in lines())


@pytest.mark.parametrize("name", MODELS)
def test_a_model_has_eagers_gradients(name, lines):
    (model, tokenize), output = loaded(name), MODELS[name][1]
    gradients = []
    for way in (torch.compile(model, backend="erased"), model):
        loss = way(**tokenize(TEXTS))[output].log_softmax(-1)[..., 7].mean()
        gradients.append(torch.autograd.grad(loss, [*model.parameters()], materialize_grads=True))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)
    assert len(lines()) >= 2 and not any("Error" in line for line in lines())


def test_distilgpt2_writes_the_same_text(lines):
    model, tokenize = loaded("distilbert/distilgpt2")
    options = {**tokenize(TEXTS[:1]), "max_new_tokens": 40, "do_sample": False}
    expected = model.generate(**options)
    model.compile(backend="erased")
    assert model.generate(**options).equal(expected)
    assert lines() and all(line.endswith("left to torch: nothing") for line in lines())
