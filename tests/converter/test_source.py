"""How the C reads, and that a model file can use it."""

import math
import subprocess

import nncc.torch
import safetensors.torch
import torch
from nncc._installation import find_compiler
from support import Case, Forward
from torch import nn, randint, randn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(8), nn.Linear(8, width), nn.Linear(width, 8)
        self.drop = nn.Dropout(0.25)

    def forward(self, x):
        return x + self.drop(self.down(functional.gelu(self.up(self.norm(x)))))


EXPECTED = """
static inline nn_tensor net_block(const char *name, nn_tensor x, int features, bool training) {
  nn_tensor y = nn_gelu(nn_linear(nn_name("%s.up", name), nn_layer_norm(nn_name("%s.norm", name), x), features));
  y = nn_linear(nn_name("%s.down", name), y, 8);
  return nn_add(x, nn_dropout(nn_name("%s.drop", name), y, 0.25, .training = training));
}

static inline nn_tensor net(nn_tensor x, bool training) {
  for (int i = 0; i < 3; i++)
    x = net_block(nn_name("blocks.%d", i), x, 16, training);
  return nn_linear("head", net_block("last", x, 4, training), 2);
}
"""


def stack():
    parts = {"blocks": nn.Sequential(*(Block(16) for _ in range(3))), "last": Block(4), "head": nn.Linear(8, 2)}
    return Forward(lambda self, x: self.head(self.last(self.blocks(x))), **parts)


class Source(Case):
    def test_like_blocks_are_one_helper_in_a_loop(self):
        module, x = stack(), randn(5, 8)
        self.assertIn(EXPECTED, self.convert(module, x[:2]))
        model = self.build('NN_FUNCTION(run) { nn_output("y", net(nn_input("x", NN_F32, nn_batch(9), 8), false)); }')
        self.assert_close(model.run(x), module.eval()(x))

    def test_sizes_that_vary_leave_blocks_alike(self):
        encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 3)
        shapes = [{1: torch.export.Dim("length", max=9)}]
        self.assertIn("for (int i = 0; i < 3;", self.convert(encoder, randn(2, 5, 8), dynamic_shapes=shapes))

    def test_numbers_that_differ_along_a_loop_come_from_an_array(self):
        text = self.convert(nn.Sequential(Block(3), Block(4), Block(5)), randn(2, 8))
        self.assertIn("(const int64_t[]){3, 4, 5}[i]", text)

    def test_the_header_has_no_warnings_whatever_the_names(self):
        odd = nn.ModuleDict({'a"%d\\??/ é': Block(4)})
        module = Forward(lambda self, double, int: (odd['a"%d\\??/ é'](double), double + 1), odd=odd)
        self.convert(module, randn(2, 8), randn(2))
        include = find_compiler().parent.parent / "include"
        flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{include}", "-xc", "net.h"]
        subprocess.run(["cc", *flags], cwd=self.folder, check=True)

    def test_a_bad_path_is_refused_and_no_file_changes(self):
        self.convert(nn.Linear(2, 2), randn(2, 2), check=False)
        before = {path: path.read_bytes() for path in self.folder.iterdir()}
        cases = {"must end in .h": ["net.c"], "no folder": ["net.h", "none/w"], "the same": ["net.h", "net.h"]}
        for message, names in cases.items():
            with self.subTest(message), self.assertRaisesRegex((ValueError, OSError), message):
                nncc.torch.convert(nn.Linear(2, 3), randn(2, 2), *(self.folder / name for name in names))
        self.assertEqual(before, {path: path.read_bytes() for path in self.folder.iterdir()})

    def test_keys_are_the_state_dicts(self):
        parts = {"embed": nn.Embedding(7, 4), "out": nn.Linear(4, 7), "unused": nn.BatchNorm1d(3)}
        module = Forward(lambda self, ids: self.out(self.embed(ids)), **parts)
        module.out.weight = module.embed.weight
        self.assertIn('nn_tie("out.weight", "embed.weight");', self.convert(module, randint(7, (2, 3))))
        module.load_state_dict(safetensors.torch.load_file(self.folder / "net.safetensors"))
        model = self.build('NN_FUNCTION(run) { nn_output("y", net(nn_input("x", NN_I32, nn_batch(4), 3), false)); }')
        self.assert_state(model, module)

    def test_frozen_parameters_take_few_globs(self):
        module = stack()
        for name, parameter in module.named_parameters():
            parameter.requires_grad_(".up." in name or name.startswith("head"))
        lines = [
            line.strip() for line in self.convert(module, randn(2, 8), check=False).splitlines() if "freeze" in line
        ]
        terms = ["blocks.*.norm.*", "blocks.*.down.*", "last.norm.*", "last.down.*"]
        self.assertEqual([f'nn_freeze("{term}");' for term in terms], lines)

    def test_a_branch_for_training_takes_the_flag(self):
        def forward(self, x):
            if self.training:
                noise = torch.randn_like(x)
                x = x + noise * noise.abs()
            return self.fc(x)

        module, x = Forward(forward, fc=nn.Linear(3, 3)), randn(4, 3)
        self.assertIn("if (training) {", self.convert(module, x))
        call = 'nn_output("y", net(nn_input("x", NN_F32, 4, 3), %s));'
        model = self.build(f"NN_FUNCTION(plain) {{ {call % 'false'} }} NN_FUNCTION(noisy) {{ {call % 'true'} }}")
        self.assert_close(model.plain(x), module.eval()(x))
        self.assertEqual(0, model.get("nncc.draws.random"))
        self.assertFalse((model.noisy(x) == model.noisy(x)).any())


class Idioms(Case):
    def test_a_constant_causal_mask_becomes_an_option(self):
        def forward(_, x):
            length = x.shape[1]
            mask = torch.full((length, length), -math.inf).triu(1)
            window = torch.ones(length, length, dtype=torch.bool).tril().triu(-5)
            return [functional.scaled_dot_product_attention(x, x, x, m) for m in (mask, window)]

        # In the example the window is causal too, but not at the greatest length.
        text = self.convert(Forward(forward), randn(2, 4, 8), dynamic_shapes=[{1: torch.export.Dim("length", max=9)}])
        self.assertEqual((1, 1), (text.count(".is_causal = true"), text.count(".attn_mask")))

    def test_layers_that_are_spelt_out_reach_their_calls(self):
        def forward(self, x, hidden):
            x = self.norm(x)
            scores = (x @ x.transpose(-2, -1) / 3).masked_fill(hidden, -math.inf)
            x = functional.dropout(scores.softmax(-1), 0.1, self.training) @ x
            return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

        def normalise(self, x):
            return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))

        module = Forward(forward, norm=Forward(normalise, weight=nn.Parameter(randn(8))))
        text = self.convert(module, randn(2, 4, 8), torch.ones(2, 4, 4).triu(1).bool())
        for call in ('nn_rms_norm("norm"', "nn_scaled_dot_product_attention", '.approximate = "tanh"'):
            self.assertIn(call, text)
        self.assertNotIn("nn_matmul", text)

    def test_pytorchs_sequence_layers_keep_their_form(self):
        def forward(self, x):
            x = self.gru(self.lstm(x)[0])[0]
            return self.cell(self.encoder(x)[:, -1])

        encoder = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        parts = {"lstm": nn.LSTM(3, 4, batch_first=True, bidirectional=True), "gru": nn.GRU(8, 8, batch_first=True)}
        text = self.convert(Forward(forward, **parts, encoder=encoder, cell=nn.LSTMCell(8, 2)), randn(2, 5, 3))
        for call in ('nn_lstm("lstm"', 'nn_gru("gru"', 'nn_lstm_cell("cell"', "nn_scaled_dot_product_attention"):
            self.assertIn(call, text)
