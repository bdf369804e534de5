"""Converts models of torchvision, timm and transformers, with random weights, and checks each against PyTorch."""

import argparse
import concurrent.futures
import functools
import multiprocessing
import os
import sys
import tempfile
import warnings
from pathlib import Path

import nncc.torch
import timm
import torch
import torchvision
import transformers
from torch import randint, randn

ROWS = 3
MODELS = {}


def vision(name, size=64, **options):
    def build():
        return torchvision.models.get_model(name, num_classes=10, **options), (randn(ROWS, 3, size, size),)

    MODELS[f"torchvision/{name}"] = build


def from_timm(name, size=64, **options):
    MODELS[f"timm/{name}"] = lambda: (timm.create_model(name, num_classes=10, **options), (randn(ROWS, 3, size, size),))


def text():
    return {"input_ids": randint(3, 99, (ROWS, 12))}


def padded_text():
    return text() | {"attention_mask": (torch.arange(12) < torch.tensor([[12], [9], [5]])).long()}


def text_pair():
    return padded_text() | {"decoder_input_ids": randint(3, 99, (ROWS, 7))}


def image():
    return {"pixel_values": randn(ROWS, 3, 32, 32)}


def sound():
    return {"input_values": randn(ROWS, 400)}


def transformer(kind, head, inputs, **options):
    def build():
        config = transformers.AutoConfig.for_model(kind, **options)
        config.use_cache = False
        return getattr(transformers, f"AutoModel{head}").from_config(config), inputs()

    MODELS[f"transformers/{kind}"] = build


for name in ("alexnet", "vgg11_bn", "squeezenet1_1", "shufflenet_v2_x0_5", "mnasnet0_5", "mobilenet_v2"):
    vision(name)
for name in ("regnet_y_400mf", "resnext50_32x4d", "densenet121", "convnext_tiny", "swin_t"):
    vision(name)
vision("googlenet", aux_logits=False, init_weights=True)
vision("lraspp_mobilenet_v3_large", weights_backbone=None)

for name in ("test_resnet", "test_byobnet", "test_efficientnet_gn", "test_nfnet", "test_mambaout", "ghostnet_050"):
    from_timm(name)
for name in ("repvgg_a0", "convnextv2_atto", "res2net50_48w_2s", "resnest14d", "skresnet18", "mobilevit_xxs"):
    from_timm(name)
from_timm("tf_efficientnet_lite0")
from_timm("poolformer_s12")
from_timm("pvt_v2_b0")
from_timm("edgenext_xx_small")
for name in ("deit_tiny_distilled_patch16_224", "beit_base_patch16_224", "eva02_tiny_patch14_224", "cait_xxs24_224"):
    from_timm(name, 112, img_size=112, depth=2)
from_timm("xcit_nano_12_p16_224", img_size=64, depth=2)
from_timm("mixer_s32_224", img_size=64)
from_timm("maxvit_pico_rw_256", img_size=64, drop_path_rate=0.1)
from_timm("swinv2_tiny_window8_256", img_size=64, depths=(2, 2), num_heads=(3, 6))

WIDTHS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
TEXT = WIDTHS | {
    "vocab_size": 100,
    "max_position_embeddings": 64,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
HALVES = {
    f"{half}_{key}": n
    for half in ("encoder", "decoder")
    for key, n in (("layers", 2), ("attention_heads", 4), ("ffn_dim", 64))
}
IMAGE = WIDTHS | {"image_size": 32, "patch_size": 8}
SOUND = WIDTHS | {
    "conv_dim": (16, 16),
    "conv_stride": (5, 2),
    "conv_kernel": (10, 3),
    "mask_time_prob": 0,
    "layerdrop": 0,
}
for kind in ("roberta", "distilbert", "albert", "electra", "mpnet", "deberta-v2", "modernbert", "roformer"):
    transformer(kind, "ForMaskedLM", padded_text, **TEXT)
for kind in ("qwen2", "qwen3", "gemma", "gemma2", "phi", "olmo2", "stablelm"):
    transformer(kind, "ForCausalLM", padded_text, **TEXT, num_key_value_heads=2, head_dim=8)
for kind in ("gpt_neox", "opt", "falcon", "gpt_bigcode"):
    transformer(kind, "ForCausalLM", text, **TEXT)
transformer("mistral", "ForCausalLM", text, **TEXT, num_key_value_heads=2, sliding_window=5)
transformer("gptj", "ForCausalLM", text, **TEXT, rotary_dim=4)
transformer("mamba", "ForCausalLM", text, vocab_size=100, hidden_size=16, num_hidden_layers=2, state_size=4)
for kind in ("bart", "pegasus"):
    transformer(kind, "ForSeq2SeqLM", text_pair, vocab_size=100, d_model=32, max_position_embeddings=64, **HALVES)
transformer("mt5", "ForSeq2SeqLM", text_pair, vocab_size=100, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4)
for kind in ("vit", "dinov2", "clip_vision_model", "siglip_vision_model"):
    transformer(kind, "", image, **IMAGE)
transformer(
    "segformer", "ForSemanticSegmentation", image, depths=[1] * 4, hidden_sizes=[8, 16, 40, 64], sr_ratios=[4, 2, 1, 1]
)
transformer("wav2vec2", "ForCTC", sound, **SOUND)
transformer("hubert", "", sound, **SOUND)


def attempt(name, folder):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    module, inputs = MODELS[name]()
    with torch.no_grad():  # a layer that starts at zero would hide those before it
        for parameter in module.parameters():
            parameter.add_(0.02 * torch.randn_like(parameter))
    header = Path(folder, name.replace("/", "_") + ".h")
    try:
        nncc.torch.convert(module, inputs, header)
    except nncc.torch.ConversionError as error:
        return str(error)
    header.with_suffix(".safetensors").unlink()
    return ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the starts of models' names, such as timm/; by default all")
    parser.add_argument("--keep", metavar="FOLDER", help="where to leave the headers")
    options = parser.parse_args()
    names = [name for name in MODELS if name.startswith(tuple(options.names or [""]))]
    if not names:
        parser.error(f"no model matches; there are {', '.join(MODELS)}")
    failed, context = 0, multiprocessing.get_context("fork")
    with (
        tempfile.TemporaryDirectory() as folder,
        concurrent.futures.ProcessPoolExecutor(os.cpu_count(), context) as pool,
    ):
        errors = pool.map(functools.partial(attempt, folder=options.keep or folder), names)
        for name, error in zip(names, errors, strict=True):
            failed += bool(error)
            print(f"{name:45} {error or 'right'}", flush=True)
    print(f"{len(names) - failed} right, {failed} refused")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
