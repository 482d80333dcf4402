"""Small, randomly initialised models from transformers and timm, and a fault to plant in them.

python -m architectures [--faults N] [NAME ...]
"""

import argparse
import contextlib
import random
import sys
import time
from typing import NamedTuple

import torch

import gradvet

TEXT = {
    "vocab_size": 99,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
EXPERTS = {"num_experts_per_tok": 2, "experts_implementation": "eager"}
SEQUENCES = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 48}
SEQUENCES |= {"decoder_ffn_dim": 48, "encoder_attention_heads": 4, "decoder_attention_heads": 4}

# The task, and what the configuration needs besides `TEXT`.
TRANSFORMERS = {
    "gpt2": ("CausalLM", {}),
    "llama": ("CausalLM", {}),
    "mistral": ("CausalLM", {"sliding_window": 4}),
    "qwen2": ("CausalLM", {}),
    "qwen3": ("CausalLM", {"head_dim": 8}),
    "gemma2": ("CausalLM", {"head_dim": 8}),
    "phi": ("CausalLM", {}),
    "gpt_neox": ("CausalLM", {}),
    "opt": ("CausalLM", {"ffn_dim": 48, "word_embed_proj_dim": 32}),
    "bloom": ("CausalLM", {}),
    "falcon": ("CausalLM", {}),
    "mixtral": ("CausalLM", {"num_local_experts": 4, **EXPERTS}),
    "mamba": ("CausalLM", {"state_size": 4}),
    "bert": ("MaskedLM", {}),
    "roberta": ("MaskedLM", {}),
    "distilbert": ("MaskedLM", {"hidden_dim": 48}),
    "albert": ("MaskedLM", {"embedding_size": 16}),
    "deberta-v2": ("MaskedLM", {"relative_attention": True, "pos_att_type": ["c2p", "p2c"]}),
    "t5": (
        "Seq2SeqLM",
        {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 1, "decoder_start_token_id": 0},
    ),
    "bart": ("Seq2SeqLM", SEQUENCES),
}
PATCHES = {"img_size": 32, "embed_dim": 32, "depth": 2}
TIMM = {
    "test_resnet": {},
    "test_efficientnet": {},
    "test_convnext": {},
    "test_byobnet": {},
    "test_nfnet": {},
    "vit_tiny_patch16_224": {**PATCHES, "num_heads": 2, "drop_path_rate": 0.1},
    "mobilenetv3_small_050": {},
    "cait_xxs24_224": {**PATCHES, "num_heads": 2},
    "swin_tiny_patch4_window7_224": {
        "img_size": 32,
        "embed_dim": 16,
        "depths": (2, 1),
        "num_heads": (2, 2),
        "window_size": 4,
    },
    "regnetx_002": {},
}
NAMES = [*TRANSFORMERS, *TIMM]
PRECISIONS = ["f32", "bf16", "autocast"]


class Case(NamedTuple):
    model: torch.nn.Module
    args: tuple
    kwargs: dict
    precision: str

    def scope(self):
        return torch.autocast("cpu", torch.bfloat16, enabled=self.precision == "autocast")

    def check(self, **options):
        with self.scope():
            return gradvet.check_model(self.model, *self.args, kwargs=self.kwargs, **options)


def case(name, precision):
    """The model in training mode, with a batch."""
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    if name in TIMM:
        import timm

        model = timm.create_model(name, num_classes=10, **TIMM[name])
        return Case(model.to(dtype).train(), (torch.randn(4, 3, 32, 32).to(dtype),), {}, precision)
    import transformers

    task, changes = TRANSFORMERS[name]
    config = transformers.AutoConfig.for_model(name, **TEXT | changes)
    model = getattr(transformers, f"AutoModelFor{task}").from_config(config)
    tokens = torch.randint(3, 99, (2, 12))
    return Case(model.to(dtype).train(), (tokens,), {"labels": tokens}, precision)


class Planted(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return ctx.factor * grad, None


def first_output(result, change):
    """`result` with `change` made to its first tensor, if that requires a gradient."""
    if type(result) is tuple and result:
        return first_output(result[0], change), *result[1:]
    return change(result) if torch.is_tensor(result) and result.requires_grad else result


def modules_with_a_gradient(case):
    """The paths of those whose first output gets one that is not zero."""
    reached = set()

    def watch(path):
        def tapped(y):
            y = y.clone()
            y.register_hook(lambda g: reached.add(path) if g is not None and g.any() else None)
            return y

        return lambda _, __, result: first_output(result, tapped)

    with contextlib.ExitStack() as hooks, torch.random.fork_rng(), case.scope():
        for path, module in list(case.model.named_modules())[1:]:
            hooks.enter_context(module.register_forward_hook(watch(path)))
        result = case.model(*case.args, **case.kwargs)
        (result.loss if case.kwargs else result.float().square().sum()).backward()
    case.model.zero_grad()
    return sorted(reached)


def plant(case, seed):
    """Makes a random module's backward pass 1% off in f32, or 30% in bf16. Gives its path."""
    path = random.Random(seed).choice(modules_with_a_gradient(case))
    factor = 1.01 if case.precision == "f32" else 1.3
    case.model.get_submodule(path).register_forward_hook(
        lambda _, __, result: first_output(result, lambda y: Planted.apply(y, factor))
    )
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--faults", type=int, default=0, help="plant this many, one at a time")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    names, mistakes = arguments.names, 0
    draws = [(name, precision) for name in names for precision in PRECISIONS]
    if arguments.faults:
        pairs = [(name, precision) for precision in PRECISIONS[:2] for name in names]
        draws = [pairs[number % len(pairs)] for number in range(arguments.faults)]
    for seed, (name, precision) in enumerate(draws, arguments.seed):
        torch.manual_seed(seed)
        drawn = case(name, precision)
        path = plant(drawn, seed) if arguments.faults else None
        began = time.monotonic()
        report = drawn.check(seed=seed)
        found = [(finding.location or "?").split()[0] for finding in report.findings]
        is_right = found == [path] if path else report.ok
        mistakes += not is_right
        outcome = path or f"{report['reverse'].resolution or 0:.0e}"
        print(f"{seed:4} {name:30} {precision:9} {time.monotonic() - began:5.1f} s  {outcome}")
        if not is_right:
            print(f"MISTAKE\n{report}\n", flush=True)
    print(f"{mistakes} mistakes in {len(draws)} checks")
    return mistakes > 0


if __name__ == "__main__":
    sys.exit(main())
