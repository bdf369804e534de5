"""Loads a published Llama into models/llama.c, compares it with transformers and peft, and measures it on one core."""

import argparse
import functools
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nncc
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from peft import PeftModel
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

SOURCE = Path(__file__).resolve().parents[2]
SHORT, LONG, SCRATCH = 256, 2048, "720M"
TOLERANCE = 1e-3
PROMPT = "Write a story about a lighthouse keeper who gets a letter from the ministry."
NEW_TOKENS = 32

# A child starts with its parent's peak, so a small process stands between.
PRINT_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def report(passed, finding):
    print(f"{'passed' if passed else 'FAILED'}: {finding}", flush=True)
    return passed


def seconds_of(action, *arguments):
    """Processor time, which other processes disturb least."""
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def sizes_of(config):
    rope = config.rope_parameters
    if config.model_type != "llama" or rope["rope_type"] != "default" or config.attention_bias or config.mlp_bias:
        raise ValueError("llama.c is a Llama with no biases, and with rotary frequencies that are not rescaled")
    return {
        "LAYERS": config.num_hidden_layers,
        "WIDTH": config.hidden_size,
        "HIDDEN": config.intermediate_size,
        "HEADS": config.num_attention_heads,
        "KV_HEADS": config.num_key_value_heads,
        "HEAD_WIDTH": config.head_dim,
        "VOCABULARY": config.vocab_size,
        "TIED": int(config.tie_word_embeddings),
        "ROPE_BASE": rope["rope_theta"],
        "NORM_EPS": config.rms_norm_eps,
    }


class Subject:
    """A published model, and its builds."""

    def __init__(self, model, programs, work):
        self.model, self.programs, self.work = model, programs, work
        self.weights = Path(model if Path(model).is_dir() else hf_hub_download(model, "model.safetensors"))
        self.sizes = sizes_of(AutoConfig.from_pretrained(model))
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.tokens = torch.tensor([self.tokenizer((SOURCE / "docs/tutorial.md").read_text()).input_ids])
        self.compile_seconds = {}

    def text(self, length, start=0):
        """Tokens, and the token after each."""
        return self.tokens[:, start : start + length], self.tokens[:, start + 1 : start + length + 1]

    def twin(self, dtype=torch.float32):
        return AutoModelForCausalLM.from_pretrained(self.model, dtype=dtype).eval()

    def compile(self, storage, context, *flags):
        artifact = self.work / f"{'_'.join([storage, str(context), *flags])}.so"
        if artifact not in self.compile_seconds:
            defines = [f"-D{name}={value}" for name, value in (self.sizes | {"CONTEXT": context}).items()]
            command = [self.programs / "nncc", SOURCE / "models/llama.c", *defines, "-frozen", storage, *flags]
            before = os.times()
            subprocess.run([*command, "-o", artifact], check=True)
            self.compile_seconds[artifact] = sum(os.times()[2:4]) - sum(before[2:4])
        return artifact

    def open(self, *build):
        model = nncc.load(self.compile(*build), threads=1)
        model.load(self.weights)
        return model


def check_compile(subject):
    seconds = subject.compile_seconds[subject.compile("bf16", LONG)]
    yield report(seconds <= 8, f"compiling for {LONG} tokens takes {seconds:.1f} s; the limit is 8")


@torch.no_grad()
def check_logits(subject):
    twin, lengths = subject.twin(), (SHORT, 37, 1)
    wanted = [twin(subject.text(length)[0]).logits.numpy() for length in lengths]
    for storage in ("f32", "bf16"):
        with subject.open(storage, LONG) as model:
            got = [model.predict(subject.text(length)[0]) for length in lengths]
        difference = max(np.abs(a - b).max() for a, b in zip(got, wanted, strict=True))
        yield report(difference <= TOLERANCE, f"with -frozen {storage}, the logits differ by at most {difference:.1e}")

    texts = [subject.text(SHORT, start) for start in range(0, LONG, SHORT)]
    theirs = math.exp(np.mean([torch.nn.functional.cross_entropy(twin(x).logits[0], y[0]) for x, y in texts]))
    with subject.open("i8", LONG) as model:
        ours = math.exp(np.mean([model.eval_step(x, y) for x, y in texts]))
    finding = f"with -frozen i8, the perplexity of {LONG} tokens is {ours:.3f}, against {theirs:.3f}"
    yield report(abs(ours / theirs - 1) <= 0.02, f"{finding}: {ours / theirs - 1:+.2%}")


def save_adapters(model, folder):
    folder.mkdir()
    model.save(folder / "adapter_model.safetensors", glob="base_model.*")
    (folder / "adapter_config.json").write_bytes(model.adapter_config().tobytes())
    return folder


def train_twin(twin, texts):
    parameters = [parameter for parameter in twin.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=3e-4, weight_decay=0)
    for x, y in texts:
        loss = torch.nn.functional.cross_entropy(twin(x).logits[0], y[0])
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        yield loss.item()


def check_lora(subject):
    texts = [subject.text(length) for length in (64, 23, 2, 97, 40, 64, 51, 64)]
    x = texts[0][0]
    with subject.open("bf16", LONG) as model:
        twin = PeftModel.from_pretrained(subject.twin(), save_adapters(model, subject.work / "new"), is_trainable=True)
        losses = [float(model.train_step(*text)) for text in texts]
        difference = np.abs(np.subtract(losses, list(train_twin(twin, texts)))).max()
        finding = f"{len(texts)} steps of LoRA on texts of varying length take a loss from {losses[0]:.4f}"
        yield report(
            difference <= TOLERANCE and losses[-1] < losses[0],
            f"{finding} to {losses[-1]:.4f}, within {difference:.1e} of peft's",
        )

        twin.save_pretrained(subject.work / "theirs")
        with torch.no_grad():
            loaded = PeftModel.from_pretrained(subject.twin(), save_adapters(model, subject.work / "ours"))
            difference = np.abs(model.predict(x) - loaded(x).logits.numpy()).max()
            yield report(difference <= TOLERANCE, f"with nncc's adapters, peft's logits differ by {difference:.1e}")
            model.load(subject.weights, subject.work / "theirs")
            difference = np.abs(model.predict(x) - twin(x).logits.numpy()).max()
            yield report(difference <= TOLERANCE, f"with peft's adapters, nncc's logits differ by {difference:.1e}")


def generate(model, prompt, count):
    tokens = [*prompt, int(model.prefill(prompt, 0).token)]
    for _ in range(count - 1):
        tokens.append(int(model.decode(tokens[-1], 0, length=len(tokens)).token))
    return tokens[len(prompt) :]


def generate_with_twin(twin, prompt, count):
    x = torch.tensor([prompt])
    options = {"attention_mask": torch.ones_like(x), "max_new_tokens": count, "do_sample": False, "eos_token_id": None}
    return twin.generate(x, **options)[0, len(prompt) :].tolist()


def check_generation(subject):
    prompt = subject.tokenizer(PROMPT).input_ids
    with subject.open("bf16", LONG) as model, subject.open("i8", LONG) as small:
        writers = {
            "-frozen bf16": functools.partial(generate, model, prompt),
            "-frozen i8": functools.partial(generate, small, prompt),
            "transformers in f32": functools.partial(generate_with_twin, subject.twin(), prompt),
            "transformers in bf16": functools.partial(generate_with_twin, subject.twin(torch.bfloat16), prompt),
        }
        ours, theirs = (
            subject.tokenizer.decode(writers[n](NEW_TOKENS)) for n in ("-frozen bf16", "transformers in f32")
        )
        same = "the same" if ours == theirs else repr(theirs)
        yield report(ours == theirs, f"at temperature 0, nncc writes {ours!r}, and transformers {same}")

        turns = [[[seconds_of(write, n) for n in (1, NEW_TOKENS)] for write in writers.values()] for _ in range(6)]
    each = np.diff(np.min(turns, axis=0))[:, 0] / (NEW_TOKENS - 1)
    print("A token takes", ", ".join(f"{1000 * s:.1f} ms with {n}" for n, s in zip(writers, each, strict=True)) + ".")
    ratios = each[2:] / each[0]
    finding = f"with -frozen bf16, that is {ratios[0]:.2f} times as fast as f32 and {ratios[1]:.2f} times bf16"
    yield report(ratios.min() >= 3, f"{finding}; the aim is 3")


def peak_megabytes(subject, artifact, length):
    """Of a process that loads the weights and takes a step."""
    inputs = []
    for name, tokens in zip("xy", subject.text(length), strict=True):
        np.save(subject.work / f"{name}.npy", tokens.numpy())
        inputs += ["--input", f"{name}={subject.work / name}.npy"]
    command = [subject.programs / "nncc-run", "fit", artifact, "--load", subject.weights, "--epochs", "1", *inputs]
    environment = os.environ | {"NNCC_THREADS": "1"}
    command = [sys.executable, "-c", PRINT_PEAK, *command]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(run.stderr)
    return int(run.stdout) * 1024 / 1e6


def check_memory(subject):
    peak = peak_megabytes(subject, subject.compile("bf16", SHORT), SHORT)
    yield report(peak <= 650, f"loading and training on {SHORT} tokens peak at {peak:.0f} MB; the limit is 650")


def check_scratch(subject):
    flags = ("-scratch", SCRATCH)
    peak = peak_megabytes(subject, subject.compile("bf16", LONG, *flags), LONG)
    yield report(
        peak <= 1100, f"on {LONG} tokens with -scratch {SCRATCH} they peak at {peak:.0f} MB; the limit is 1100"
    )

    with subject.open("bf16", LONG) as plain, subject.open("bf16", LONG, *flags) as tight:
        turns = [[seconds_of(model.train_step, *subject.text(LONG)) for model in (plain, tight)] for _ in range(2)]
    without, within = np.min(turns, axis=0)
    finding = f"that step takes {within:.1f} s, against {without:.1f} s without -scratch"
    yield report(within <= 1.5 * without, f"{finding}: {within / without:.2f} times; the limit is 1.5")


CHECKS = (check_compile, check_logits, check_lora, check_generation, check_memory, check_scratch)
PARTS = {check.__name__.removeprefix("check_"): check for check in CHECKS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of nncc and nncc-run")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a folder, or a name on the model hub"
    )
    arguments = parser.parse_intermixed_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; the parts are {', '.join(PARTS)}")
    torch.set_num_threads(1)

    with tempfile.TemporaryDirectory() as work:
        try:
            subject = Subject(arguments.model, arguments.programs, Path(work))
        except (OSError, ValueError, SafetensorError) as error:
            sys.exit(f"check_llama: cannot use {arguments.model}: {error}")
        verdicts = [verdict for part in arguments.parts or PARTS for verdict in PARTS[part](subject)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
