"""Converts the differentiable operators of torch.testing's database, and checks their values and gradients."""

import argparse
import collections
import concurrent.futures
import dataclasses
import functools
import multiprocessing
import os
import sys
import warnings

import torch
from nncc.torch import ConversionError, _check
from nncc.torch._capture import export
from nncc.torch._convert import subject_of
from nncc.torch._eager import run_eagerly
from nncc.torch._flat import Flat
from nncc.torch._interpreter import lower
from nncc.torch._ports import make_ports
from nncc.torch._source import write_source
from nncc.torch._variables import Variables
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

VERDICTS = {
    "right": "every sample converts, and agrees with PyTorch in float32 or in float64",
    "rounding": "every sample converts, but one agrees only within the converter's allowance for rounding",
    "partly": "some samples convert, and those agree",
    "refused": "no sample converts",
    "wrong": "a sample converts, and differs",
    "no export": "torch.export fails on every sample",
    "no sample": "no sample has only tensors that nncc has",
}
OPERATORS = {op.full_name: op for op in op_db if op.supports_autograd and torch.float32 in op.supported_dtypes("cpu")}


def tensors_of(sample):
    return [leaf for leaf in pytree.tree_leaves((sample.input, sample.args, sample.kwargs)) if torch.is_tensor(leaf)]


def is_held(tensor):
    kinds = (torch.float32, torch.int32, torch.int64, torch.uint8, torch.bool)
    return tensor.layout == torch.strided and tensor.dtype in kinds and tensor.numel() > 0


class Samples(torch.nn.Module):
    """Several samples in one network, which saves most of the time."""

    def __init__(self, operator, samples):
        super().__init__()
        self.call = lambda *tensors: [
            self.one(operator, sample, iter(given)) for sample, given in zip(samples, tensors, strict=True)
        ]

    @staticmethod
    def one(operator, sample, given):
        arguments = pytree.tree_map_only(
            torch.Tensor, lambda _: next(given), (sample.input, sample.args, sample.kwargs)
        )
        return operator.op(arguments[0], *arguments[1], **arguments[2])

    def forward(self, *tensors):
        return self.call(*tensors)


def is_usable(operator, sample):
    if not all(map(is_held, tensors_of(sample))):
        return False
    if operator.name.startswith("as_strided") and any(tensor.storage_offset() for tensor in tensors_of(sample)):
        return False  # it reads the memory around its input
    results = Samples.one(operator, sample, (tensor.detach().clone() for tensor in tensors_of(sample)))
    results = [leaf for leaf in pytree.tree_leaves(results) if torch.is_tensor(leaf)]
    return bool(results) and all(map(is_held, results))


def in_float64(original, tensors):
    results = original([tensor.double() if tensor.is_floating_point() else tensor for tensor in tensors])
    return [result.float() if result.is_floating_point() else result for result in results]


def attempt(operator, samples):
    """A verdict, and its reason."""
    flat = Flat(Samples(operator, samples), [tensors_of(sample) for sample in samples])
    ports, variables = make_ports(flat.call.examples, False, None, None), Variables({})
    try:
        program = export(flat, ports, True)
    except ConversionError as error:
        return "no export", error.problems[-1]
    try:
        (function,) = lower([program], variables)
        function.name = "samples"
        subject = subject_of(function, program, functools.partial(run_eagerly, flat, True))
        wanted = [port.name for port, (_, t) in zip(ports, flat.call.examples, strict=True) if t.requires_grad]
        subject = dataclasses.replace(subject, differentiated=wanted)
        source = write_source([function], variables, "op", ports)
        problems = _check.Check(variables, subject, subject, nudges=0).problems(source)
        exact = dataclasses.replace(subject, original=functools.partial(in_float64, subject.original))
        if problems and not _check.Check(variables, exact, exact, nudges=0).problems(source):
            return "right", ""
        if problems and not _check.Check(variables, subject, subject).problems(source):
            return "rounding", problems[0]
    except ConversionError as error:
        return "refused", error.problems[0] if error.problems else str(error)
    return ("wrong", problems[0]) if problems else ("right", "")


def judge(name, most):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    operator = OPERATORS[name]
    samples = [s for s in operator.sample_inputs("cpu", torch.float32, requires_grad=True) if is_usable(operator, s)]
    samples = samples if len(samples) <= most else [samples[k * (len(samples) - 1) // (most - 1)] for k in range(most)]
    if not samples:
        return "no sample", ""
    if (together := attempt(operator, samples))[0] == "right" or len(samples) == 1:
        return together
    reasons = {}
    for k, sample in enumerate(samples):
        verdict, reason = attempt(operator, [sample])
        reasons.setdefault(verdict, f"sample {k}: {reason}")
    if "wrong" in reasons:
        return "wrong", reasons["wrong"]
    if "refused" in reasons:
        return "partly" if reasons.keys() & {"right", "rounding"} else "refused", reasons["refused"]
    if "rounding" in reasons:
        return "rounding", reasons["rounding"]
    return ("right", "") if "right" in reasons else ("no export", reasons["no export"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="operators; by default all")
    parser.add_argument("--samples", type=int, default=8, help="the most of each operator, spread over its list")
    options = parser.parse_args()
    if unknown := set(options.names) - OPERATORS.keys():
        parser.error(f"the database has no differentiable operator {', '.join(sorted(unknown))}")
    names, counts = options.names or sorted(OPERATORS), collections.Counter()
    with concurrent.futures.ProcessPoolExecutor(os.cpu_count(), multiprocessing.get_context("fork")) as pool:
        verdicts = pool.map(functools.partial(judge, most=max(options.samples, 2)), names)
        for name, (verdict, reason) in zip(names, verdicts, strict=True):
            counts[verdict] += 1
            print(f"{name:45} {verdict:9} {reason}".rstrip(), flush=True)
    print(f"\nPyTorch {torch.__version__}")
    for verdict, meaning in VERDICTS.items():
        print(f"{counts[verdict]:4} {verdict:9} {meaning}")
    return counts["wrong"] > 0


if __name__ == "__main__":
    sys.exit(main())
