"""python -m tools.dev.compile_check: the fusion pass beside Inductor's own schedule on the CPU.

Inductor runs until it has fused its loops, and compiles nothing. It takes about a minute.
"""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers
import wavecast
from torch import Tensor, nn
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._inductor import compile_fx, config
from torch._inductor.decomposition import select_decomp_table

Case = Callable[[], tuple[nn.Module, Tensor]]


class Scheduled(BaseException):
    """Stops Inductor before it writes code."""


class LanguageModel(nn.Module):
    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_config(settings)
        self.model.loss_type = "ForCausalLM"  # Or it logs a warning, which breaks the graph.

    def forward(self, tokens: Tensor) -> Any:
        return self.model(tokens, labels=tokens, use_cache=False).loss


def _language_model(kind: str, **sizes: Any) -> tuple[nn.Module, Tensor]:
    settings = getattr(transformers, kind)(vocab_size=4096, num_hidden_layers=2, **sizes)
    return LanguageModel(settings), torch.zeros(4, 512, dtype=torch.long)


CASES: dict[str, Case] = {
    "llama": lambda: _language_model(
        "LlamaConfig", hidden_size=512, intermediate_size=1536, num_attention_heads=8
    ),
    "gpt2": lambda: _language_model(
        "GPT2Config", n_embd=512, n_head=8, attn_pdrop=0, embd_pdrop=0, resid_pdrop=0
    ),
    "resnet18": lambda: (torchvision.models.resnet18(), torch.empty(32, 3, 224, 224)),
}


def _schedule(graph: Any, inputs: Any, totals: list[tuple[int, int]]) -> Any:
    def count(nodes: list[Any]) -> list[Any]:
        loops = [
            node for node in nodes if node.get_nodes()[0].__class__.__name__ == "SchedulerNode"
        ]
        totals.append((len(loops), sum(node.get_read_write_buffers_sizes() for node in loops)))
        raise Scheduled

    # With Triton as the CPU's backend, loops are fused by the rules that a GPU gets.
    options = {"_post_fusion_custom_pass": count, "cpu_backend": "triton", "fx_graph_cache": False}
    with config.patch(options), contextlib.suppress(Scheduled):
        compile_fx.compile_fx_inner(graph, inputs)
    return graph.forward


def inductors(case: Case) -> list[tuple[int, int]]:
    """The generated kernels and their bytes, in forward and in backward."""
    totals: list[tuple[int, int]] = []
    backend = aot_autograd(
        fw_compiler=lambda graph, inputs: _schedule(graph, inputs, totals),
        decompositions=select_decomp_table(),
        partition_fn=min_cut_rematerialization_partition,
    )
    model, batch = case()
    torch.compile(model, backend=backend, fullgraph=True)(batch).sum().backward()
    return totals


def ours(case: Case) -> list[tuple[int, int]]:
    def make_step() -> Callable[[], object]:
        model, batch = case()
        compiled, batch = torch.compile(model.cuda()), batch.cuda()

        def step() -> None:
            model.zero_grad()
            compiled(batch).sum().backward()

        return step

    sizes: dict[str, list[int]] = {"forward": [], "backward": []}
    for op in wavecast.capture(make_step).predict("h100-sxm", ops=True).ops:
        for setting in op.args.split():
            if setting.startswith("kernel_bytes="):
                sizes[op.phase] += map(int, setting.partition("=")[2].split("x") * op.count)
    return [(len(own), sum(own)) for own in sizes.values()]


def main() -> None:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    print("model,phase,kernels,inductors_kernels,mb,inductors_mb")
    for name, case in CASES.items():
        for phase, own, real in zip(
            ("forward", "backward"), ours(case), inductors(case), strict=True
        ):
            print(
                name, phase, own[0], real[0], own[1] // 10**6, real[1] // 10**6, sep=",", flush=True
            )


if __name__ == "__main__":
    main()
