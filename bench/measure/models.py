"""`gradvet.check_model` beside one training step, on pretrained models from Hugging Face."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

import gradvet

from .checker import resident_bytes
from .row import Row
from .timing import median_seconds

# Each model, and the module in which a fault is planted.
MODELS = {
    "distilbert/distilgpt2": "transformer.h.3.mlp.act",
    "timm/resnet18.a1_in1k": "layer2.1.act1",
    "sentence-transformers/all-MiniLM-L6-v2": "encoder.layer.3.intermediate.intermediate_act_fn",
}


class Planted(torch.autograd.Function):
    """The identity, with a gradient that is 1% too large."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return 1.01 * grad


class Training(NamedTuple):
    model: nn.Module
    batch: Tensor
    kwargs: dict[str, Tensor]
    loss: Callable[[Any], Tensor]

    def step(self) -> None:
        self.loss(self.model(self.batch, **self.kwargs)).backward()
        self.model.zero_grad()

    def check(self) -> gradvet.Report:
        return gradvet.check_model(self.model, self.batch, kwargs=self.kwargs, loss=self.loss)


def training(name: str) -> Training:
    """The model in training mode, with two images of 128×128 or two sequences of 64 tokens."""
    torch.manual_seed(0)
    if name.startswith("timm/"):
        import timm

        model, labels = timm.create_model(f"hf-hub:{name}", pretrained=True), torch.tensor([3, 7])
        images = torch.randn(2, 3, 128, 128)
        return Training(model.train(), images, {}, lambda y: nn.functional.cross_entropy(y, labels))
    import transformers

    tokens = torch.randint(1000, 30000, (2, 64))
    if "gpt2" in name:
        model = transformers.AutoModelForCausalLM.from_pretrained(name)
        return Training(model.train(), tokens, {"labels": tokens}, lambda y: y.loss)
    model = transformers.AutoModel.from_pretrained(name)
    return Training(model.train(), tokens, {}, lambda y: y.last_hidden_state.mean(1).prod(0).sum())


def peak_of(work: Callable[[], object]) -> int:
    # This resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    work()
    return resident_bytes("VmHWM")


def measure(name: str) -> list[Row]:
    trained, path = training(name), MODELS[name]
    step = {"one step": median_seconds(trained.step)}
    weights = {"the weights": sum(p.nbytes for p in trained.model.parameters())}
    usual, rows = peak_of(trained.step), []
    for kind, expected, steps in [("right", [], 40), ("with a fault", [path], 150)]:
        if expected:
            module = trained.model.get_submodule(path)
            module.register_forward_hook(lambda _, __, y: Planted.apply(y))
        reports: list[gradvet.Report] = []
        began = time.perf_counter()
        peak = peak_of(lambda reports=reports: reports.append(trained.check()))  # type: ignore[misc]
        seconds = time.perf_counter() - began
        found = [(finding.location or "?").split()[0] for finding in reports[0].findings]
        if found != expected or reports[0].ok == bool(expected):
            raise SystemExit(f"{name}, {kind}:\n{reports[0]}")
        rows += [
            Row(f"`check_model`, {name}, {kind}", seconds, step, {"one step": 1 / steps}),
            Row("Its memory beyond a step's", peak - usual, weights, {"the weights": 0.1}, "bytes"),
        ]
    return rows


def forward_passes(layers: int) -> int:
    """How many a check of a narrow Llama takes."""
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4}
    config = transformers.LlamaConfig(vocab_size=99, num_hidden_layers=layers, **sizes)
    model, tokens = transformers.LlamaForCausalLM(config), torch.randint(99, (2, 12))
    passes: list[None] = []
    model.register_forward_hook(lambda *_: passes.append(None))
    gradvet.assert_model(model, tokens, kwargs={"labels": tokens})
    return len(passes)


def rows() -> Iterator[Row]:
    # A new process for each has no freed memory to reuse.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as processes:
        for measured in processes.map(measure, MODELS):
            yield from measured
    few = {"3 layers": forward_passes(3)}
    yield Row("Its forward passes, 30 layers", forward_passes(30), few, {"3 layers": 1 / 1.5}, "")
