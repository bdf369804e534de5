"""Follows the manual's page on the converter, and the README's lines."""

import os
import re
import sys
from pathlib import Path

import nncc
import torch
from nncc._installation import find_compiler
from support import Case, Forward
from test_source import Block

os.environ["NNCC"] = str(find_compiler())
sys.path.append(str(Path(__file__).parents[1] / "docs"))
import test_walks
from pages import BUILD, SOURCE, blocks, run

PAGE = SOURCE / "docs/converter.md"


class Manual(Case):
    def follow(self, chosen):
        """The test downloads nothing, so a network starts from seeded random weights."""
        script = "".join(map(test_walks.as_shell, chosen)).replace("pretrained=True", "pretrained=False")
        script = script.replace("\nnet = ", "\ntorch.manual_seed(0)\nnet = ")
        environment = dict(os.environ, PREFIX=str(BUILD))
        return run(["bash", "-euo", "pipefail", "-c", script], self.folder, env=environment)

    def test_a_cpp_program_fine_tunes_a_resnet_for_pytorch(self):
        self.assertGreater(float(re.search(r"accuracy (\S+)", self.follow(blocks(PAGE)))[1]), 0.6)

    def test_the_readme_writes_an_artifact(self):
        self.follow(block for block in blocks(SOURCE / "README.md") if block.language == "python")
        with nncc.load(self.folder / "net.so") as model:
            model.load(self.folder / "net.safetensors")
            self.assertEqual({"predict", "train_step"}, {*model.functions})

    def test_the_quoted_c_is_what_the_converter_writes(self):
        parts = {"blocks": torch.nn.Sequential(*(Block(16) for _ in range(3))), "head": torch.nn.Linear(8, 2)}
        text = self.convert(Forward(lambda self, x: self.head(self.blocks(x)), **parts), torch.randn(2, 8), check=False)
        functions = text[text.index("static inline") : text.index("\n#endif")]
        self.assertIn(functions, PAGE.read_text().replace("\n    ", "\n"))
