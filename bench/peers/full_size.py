"""The six full-size models, with random weights. Each gives a module, a batch of inputs and the batch's labels."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

Case = tuple[nn.Module, Tensor, Tensor]
IMAGE_CLASSES = 1000


class Logits(nn.Module):
    """A model of transformers, with a tensor in and a tensor out."""

    def __init__(self, inner: nn.Module, **options: Any) -> None:
        super().__init__()
        self.inner, self.options = inner, options

    def forward(self, tokens: Tensor) -> Any:
        return self.inner(input_ids=tokens, **self.options).logits


def classifier(module: nn.Module, rows: int) -> Case:
    return module, torch.randn(rows, 3, 224, 224), torch.randint(IMAGE_CLASSES, (rows,))


def from_torchvision(name: str, rows: int) -> Case:
    import torchvision

    return classifier(torchvision.models.get_model(name), rows)


def from_timm(name: str, rows: int) -> Case:
    import timm

    return classifier(timm.create_model(name), rows)


def gpt2() -> Case:
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    tokens, labels = torch.randint(config.vocab_size, (2, 4, 64))
    return Logits(GPT2LMHeadModel(config), use_cache=False), tokens, labels


def bert() -> Case:
    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(hidden_size=256, num_hidden_layers=4, num_attention_heads=4, intermediate_size=1024)
    tokens = torch.randint(config.vocab_size, (16, 128))
    return Logits(BertForSequenceClassification(config)), tokens, torch.randint(2, (16,))


MODELS: dict[str, Callable[[], Case]] = {
    "resnet18": lambda: from_torchvision("resnet18", 8),
    "mobilenet_v3_small": lambda: from_torchvision("mobilenet_v3_small", 16),
    "convnext_tiny": lambda: from_timm("convnext_tiny", 4),
    "vit_tiny": lambda: from_timm("vit_tiny_patch16_224", 8),
    "gpt2": gpt2,
    "bert": bert,
}


def make(name: str) -> Case:
    """The same in every process."""
    torch.manual_seed(0)
    module, inputs, labels = MODELS[name]()
    return module.train(), inputs, labels


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits.flatten(0, -2), labels.flatten())


def optimizer(module: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(module.parameters(), lr=1e-4, fused=True)
