"""python -m nncc.torch, on files from torch.export.save."""

import contextlib
import io
import subprocess
import sys
from unittest import mock

import torch
from nncc.torch.__main__ import main
from support import Case
from torch import nn, randn
from torch.export import Dim

MODEL = """
static nn_tensor run(bool training) {
  nn_dim rows = nn_batch(4), length = nn_dynamic("length", 9);
  return net(nn_input("x", NN_F32, rows, 2, length), training);
}
NN_FUNCTION(predict) { nn_output("y", run(false)); }
NN_FUNCTION(train) { nn_output("y", run(true)); }
"""


class Saved(Case):
    def run_command(self, *arguments):
        argv = mock.patch.object(sys, "argv", ["nncc.torch", *arguments])
        with argv, contextlib.chdir(self.folder), contextlib.redirect_stderr(io.StringIO()) as messages:
            return main(), messages.getvalue()

    def test_either_mode_of_export_gives_both(self):
        for training in (True, False):
            with self.subTest(training=training):
                module, x = nn.Sequential(nn.Conv1d(2, 3, 1), nn.BatchNorm1d(3), nn.Dropout()), randn(4, 2, 7)
                shapes = ({0: Dim("batch"), 2: Dim("length", max=9)},)
                exported = torch.export.export(module.train(training), (randn(3, 2, 5),), dynamic_shapes=shapes)
                torch.export.save(exported, self.folder / "net.pt2")
                status, messages = self.run_command("net.pt2")
                self.assertEqual((0, not training), (status, "evaluation mode" in messages), messages)
                with self.build(MODEL) as model:
                    self.assert_close(model.predict(x), module.eval()(x))
                    self.assertTrue((model.train(x) == 0).any())
                    module.train()(x)
                    self.assert_state(model, module)

    def test_a_decomposed_export_converts_and_says_what_is_fixed(self):
        module = nn.Sequential(nn.Conv1d(2, 3, 2), nn.BatchNorm1d(3), nn.ReLU(), nn.Linear(4, 2), nn.LayerNorm(2))
        exported = torch.export.export(module, (randn(3, 2, 5),)).run_decompositions()
        torch.export.save(exported, self.folder / "net.pt2")
        status, messages = self.run_command("net.pt2", "-o", "other.h")
        self.assertEqual(0, status, messages)
        self.assertIn("in both modes: _native_batch_norm", messages)

    def test_a_file_of_another_kind_gets_one_message(self):
        torch.save(nn.Linear(2, 2).state_dict(), self.folder / "net.pt2")
        for name, cause in (("net.pt2", "cannot be read as a file from torch.export.save"), ("none.pt2", "no file")):
            status, messages = self.run_command(name)
            self.assertEqual(1, status)
            self.assertIn(cause, messages)

    def test_only_the_converter_imports_pytorch(self):
        code = "import sys, nncc; assert 'torch' not in sys.modules; sys.modules['torch'] = None; import nncc.torch"
        result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
        self.assertIn("install nncc[torch]", result.stderr)
