"""Loads a published GPT-2 into models/gpt.c, and compares its logits, text and LoRA training with transformers'."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import nncc
import numpy as np
import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError, safe_open
from transformers import AutoTokenizer, GPT2LMHeadModel
from transformers.pytorch_utils import Conv1D

SOURCE = Path(__file__).resolve().parents[2]
BATCH, CONTEXT, RANK, STEPS = 2, 64, 8, 20
PROMPT_TOKENS, NEW_TOKENS = 8, 16
TOLERANCE = 1e-3
TEXT = """\
The lighthouse keeper rose before dawn, as she had for thirty years, and climbed the ninety steps to put out the lamp.
From the gallery she could see the fishing boats leaving the harbour one by one, their engines faint across the water.
She wrote the wind and the state of the sea in her book, wiped the salt from the glass, and went down to make tea.
Nothing had happened in the night. Nothing had happened for a long time, and she had come to think of that as her work:
each ship that passed without noticing the rocks was a small success that no one would ever thank her for. At noon the
supply boat brought flour, oil, and a letter from the ministry, which said that in the spring a machine would take over.
"""


def report(passed, finding):
    print(f"{'passed' if passed else 'FAILED'}: {finding}", flush=True)
    return passed


def find_folder(model):
    if Path(model).is_dir():
        return Path(model)
    files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    return Path(snapshot_download(model, allow_patterns=files))


def keys_of(path):
    with safe_open(path, "np") as file:
        return file.keys()


def root_of(weights):
    for key in keys_of(weights):
        if key.endswith("wte.weight"):
            return key.removesuffix("wte.weight")
    raise ValueError(f"{weights} has no wte.weight, so it is no GPT-2")


def compile_gpt(compiler, config, root, rank, artifact):
    sizes = {"LAYERS": config.n_layer, "WIDTH": config.n_embd, "HEADS": config.n_head, "VOCABULARY": config.vocab_size}
    sizes |= {
        "POSITIONS": config.n_positions,
        "CONTEXT": CONTEXT,
        "BATCH": BATCH,
        "LORA_RANK": rank,
        "ROOT": f'"{root}"',
    }
    flags = [f"-D{name}={value}" for name, value in sizes.items()]
    subprocess.run([compiler, SOURCE / "models/gpt.c", *flags, "-o", artifact], check=True)
    return artifact


def check_logits(model, twin, x):
    with torch.no_grad():
        wanted = twin(x).logits.numpy()
    difference = np.abs(model.predict(x) - wanted).max()
    finding = f"{wanted.size} logits of up to {np.abs(wanted).max():.0f} in size differ by at most {difference:.1e}"
    return report(difference <= TOLERANCE, finding)


def check_text(model, twin, tokenizer, prompt):
    window, tokens = np.zeros((1, CONTEXT), np.int32), prompt.tolist()
    for _ in range(NEW_TOKENS):
        window[0, : len(tokens)] = tokens
        tokens.append(int(model.sample(window, [len(tokens) - 1], 0)))
    wanted = twin.generate(prompt[None], max_new_tokens=NEW_TOKENS, do_sample=False, pad_token_id=0)[0].tolist()
    theirs = "the same" if tokens == wanted else repr(tokenizer.decode(wanted))
    return report(
        tokens == wanted, f"at temperature 0, nncc writes {tokenizer.decode(tokens)!r}, and transformers {theirs}"
    )


def adapt(twin, model, root):
    """Freezes the twin, and gives it the model's adapters, whose parameters it returns."""
    twin.requires_grad_(False)
    parameters = []
    for name, layer in twin.transformer.named_modules():
        if isinstance(layer, Conv1D):
            down, up = (torch.tensor(model.get(f"{root}{name}.lora_{m}.weight"), requires_grad=True) for m in "AB")
            layer.register_forward_hook(lambda _, inputs, y, down=down, up=up: y + inputs[0] @ down.T @ up.T)
            parameters += [down, up]
    return parameters


def check_training(model, twin, root, x, y):
    parameters = adapt(twin, model, root)
    optimizer = torch.optim.AdamW(parameters, lr=1e-3, weight_decay=0.01)
    losses, wanted = [], []
    for _ in range(STEPS):
        loss = torch.nn.functional.cross_entropy(twin(x).logits.flatten(0, 1), y.flatten())
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        wanted.append(loss.item())
        losses.append(float(model.train_step(x, y)))
    difference = np.abs(np.subtract(losses, wanted)).max()
    finding = f"{STEPS} steps of LoRA take the loss from {losses[0]:.4f} to {losses[-1]:.4f}"
    return report(
        difference <= TOLERANCE and losses[-1] < losses[0], f"{finding}, within {difference:.1e} of PyTorch's"
    )


def check_adapters(tuned, artifact, weights, x, y):
    adapters = artifact.with_name("adapters.safetensors")
    tuned.save(adapters, glob="*.lora_*,!opt.*")
    keys = keys_of(adapters)
    with nncc.load(artifact, seed=1) as fresh:
        fresh.load(weights, adapters)
        loss, wanted = float(fresh.eval_step(x, y)), float(tuned.eval_step(x, y))
    print(f"The adapters are {len(keys)} tensors, in {adapters.stat().st_size / 1e6:.1f} MB.")
    finding = f"loaded over the base they give the loss {loss:.6f}, and the tuned model {wanted:.6f}"
    return report(loss == wanted and all(".lora_" in key for key in keys), finding)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nncc", help="the compiler")
    parser.add_argument(
        "model", nargs="?", default="distilbert/distilgpt2", help="a folder, or a name on the model hub"
    )
    arguments = parser.parse_args()

    try:
        folder = find_folder(arguments.model)
        weights = folder / "model.safetensors"
        root = root_of(weights)
        twin, tokenizer = GPT2LMHeadModel.from_pretrained(folder).eval(), AutoTokenizer.from_pretrained(folder)
    except (OSError, ValueError, SafetensorError) as error:
        sys.exit(f"check_gpt2: cannot use {arguments.model}: {error}")
    tokens = torch.tensor(tokenizer(TEXT.replace("\n", " ")).input_ids)
    x, y = (tokens[start : start + BATCH * CONTEXT].view(BATCH, CONTEXT) for start in (0, 1))

    with tempfile.TemporaryDirectory() as work:
        with nncc.load(compile_gpt(arguments.nncc, twin.config, root, 0, Path(work, "base.so"))) as model:
            model.load(weights)
            verdicts = [check_logits(model, twin, x), check_text(model, twin, tokenizer, tokens[:PROMPT_TOKENS])]
        artifact = compile_gpt(arguments.nncc, twin.config, root, RANK, Path(work, "lora.so"))
        with nncc.load(artifact) as model:
            model.load(weights, skip="*.lora_*")
            verdicts += [check_training(model, twin, root, x, y), check_adapters(model, artifact, weights, x, y)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
