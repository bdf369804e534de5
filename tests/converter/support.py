"""What the converter's tests share."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import nncc
import nncc.torch
import torch
from nncc._installation import find_compiler


class Forward(torch.nn.Module):
    """A module whose forward is `function(self, *inputs)`, with these attributes."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


class Case(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        torch.set_num_threads(1)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def convert(self, module, *inputs, **options):
        """The header, after the converter's own comparison with PyTorch."""
        nncc.torch.convert(module, inputs, self.folder / "net.h", **options)
        return (self.folder / "net.h").read_text()

    def build(self, text):
        (self.folder / "model.c").write_text(f'#include "net.h"\n{text}')
        subprocess.run([find_compiler(), "model.c"], cwd=self.folder, check=True)
        model = self.enterContext(nncc.load(self.folder / "model.so"))
        model.load(self.folder / "net.safetensors")
        return model

    def refusal(self, module, *inputs, **options):
        with self.assertRaises(nncc.torch.ConversionError) as caught:
            self.convert(module, *inputs, **options)
        self.assertEqual([], [*self.folder.iterdir()])
        return str(caught.exception)

    def assert_close(self, got, wanted):
        torch.testing.assert_close(torch.as_tensor(got), wanted.detach(), rtol=1e-4, atol=1e-5)

    def assert_state(self, model, module):
        got, wanted = nncc.torch.state_dict(model), module.state_dict()
        self.assertEqual(wanted.keys(), got.keys())
        torch.testing.assert_close(got, dict(wanted), rtol=1e-4, atol=1e-5)
