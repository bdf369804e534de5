import json
import os
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

import nncc
import numpy as np
from artifacts import artifact
from numpy.testing import assert_equal

REAL = np.random.default_rng(0).normal(size=(64, 2))


class TorchLike:
    """Like a PyTorch tensor, it gives no array while it has a gradient, is on a GPU, or is in bf16."""

    def __init__(self, array, obstacles=frozenset({"gradient", "gpu", "bf16"})):
        self.array, self.obstacles = array, obstacles
        self.dtype = "torch.bfloat16" if "bf16" in obstacles else "torch.float32"

    def detach(self):
        return TorchLike(self.array, self.obstacles - {"gradient"})

    def cpu(self):
        return TorchLike(self.array, self.obstacles - {"gpu"})

    def float(self):
        return TorchLike(self.array, self.obstacles - {"bf16"})

    def numpy(self):
        if self.obstacles:
            raise TypeError(self.obstacles)
        return self.array


def write_safetensors(path, name, values):
    data = np.float32(values).tobytes()
    header = json.dumps({name: {"dtype": "F32", "shape": [len(values)], "data_offsets": [0, len(data)]}}).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header + data)


class State(unittest.TestCase):
    def setUp(self):
        self.gan, self.other = nncc.load(artifact("gan")), nncc.load(artifact("gan"), seed=1)
        self.path = Path(self.enterContext(tempfile.TemporaryDirectory()), "run.safetensors")

    def test_a_state_dict_has_the_keys_of_a_module(self):
        keys = {f"{net}.fc{k}.{part}" for net in "gd" for k in (1, 2, 3) for part in ("weight", "bias")}
        self.assertEqual(self.gan.state_dict().keys(), keys)
        self.assertEqual(self.gan.state_dict()["g.fc1.weight"].shape, (32, 4))
        self.assertEqual(nncc.load(artifact("kinds")).state_dict(), {"calls": 0, "level": 1.5})

    def test_it_loads_from_tensors(self):
        state = self.other.state_dict()
        self.assertFalse(np.array_equal(self.gan.get("g.fc1.bias"), state["g.fc1.bias"]))
        self.assertEqual(self.gan.load_state_dict({name: TorchLike(array) for name, array in state.items()}), ([], []))
        assert_equal(self.gan.state_dict(), state)

    def test_a_failure_changes_nothing(self):
        before, state = self.gan.state_dict(), self.other.state_dict()
        last = list(state)[-1]
        for wrong, message in (
            (state | {"extra": 1}, r"unexpected \['extra'\]"),
            ({name: state[name] for name in list(state)[:-1]}, rf"missing \['{last}'\]"),
            (state | {last: np.ones((5, 5))}, f"expected {last}"),
            (state | {"d_opt.step": 0.5}, "d_opt.step is 0.5, which i64 cannot hold"),
        ):
            with self.assertRaisesRegex(ValueError, message):
                self.gan.load_state_dict(wrong)
            assert_equal(self.gan.state_dict(), before)

    def test_a_load_that_is_not_strict_reports_the_other_keys(self):
        unmatched = self.gan.load_state_dict({"g.fc3.bias": [1, 2], "extra": None}, strict=False)
        self.assertEqual((len(unmatched.missing_keys), unmatched.unexpected_keys), (11, ["extra"]))
        assert_equal(self.gan.get("g.fc3.bias"), [1, 2])

    def test_an_optimizers_variable_can_be_set(self):
        before = self.gan.get("g.fc1.weight")
        self.gan.set("g_opt.lr", 0)
        self.gan.train_step(REAL)
        assert_equal(self.gan.get("g.fc1.weight"), before)
        with self.assertRaisesRegex(KeyError, "gan has no variable 'lr'"):
            self.gan.set("lr", 0)

    def test_a_checkpoint_repeats_the_run(self):
        self.gan.train_step(REAL)
        self.gan.save(self.path)
        self.other.load(self.path)
        for _ in range(3):
            self.assertEqual(self.other.train_step(REAL), self.gan.train_step(REAL))

    def test_a_glob_saves_only_what_it_matches(self):
        self.gan.train_step(REAL)
        untouched = self.other.get("d.fc1.weight")
        self.gan.save(self.path, glob="g.*")
        self.other.load(self.path, partial=True)
        assert_equal(self.other.get("g.fc1.weight"), self.gan.get("g.fc1.weight"))
        assert_equal(self.other.get("d.fc1.weight"), untouched)

    def test_nncc_run_resumes_a_fit_where_it_ended(self):
        self.gan.fit("train_step", REAL, epochs=5, batch_size=16, shuffle=True)
        self.gan.save(self.path)
        data = self.path.with_name("real.npy")
        np.save(data, REAL)
        flags = ["--input", data, "--batch-size=16", "--epochs=7", "--resume", self.path, "--save", self.path]
        subprocess.run([os.environ["NNCC_RUN"], "fit", artifact("gan"), *flags], check=True)
        self.other.load(self.path)
        unbroken = nncc.load(artifact("gan"))
        unbroken.fit("train_step", REAL, epochs=7, batch_size=16, shuffle=True)
        self.assertEqual(self.other.get("g_opt.step"), 7 * 4)
        assert_equal(self.other.state_dict(), unbroken.state_dict())

    def test_only_a_partial_load_may_lack_parameters(self):
        write_safetensors(self.path, "g.fc3.bias", [1, 2])
        with self.assertRaisesRegex(nncc.Error, "fc1"):
            self.gan.load(self.path)
        self.gan.load(self.path, partial=True)
        assert_equal(self.gan.get("g.fc3.bias"), [1, 2])

    def test_a_partial_load_must_find_something(self):
        write_safetensors(self.path, "net.g.fc3.bias", [1, 2])
        with self.assertRaisesRegex(nncc.Error, "nothing for gan.*no variable for net.g.fc3.bias"):
            self.gan.load(self.path, partial=True)
        nncc.load(artifact("kinds"), seed=5).save(self.path)
        with self.assertRaisesRegex(nncc.Error, "nothing for gan"):
            self.gan.load(self.path, partial=True)
        self.assertEqual(self.gan.get("nncc.seed"), 0)
        self.path.write_bytes(self.path.read_bytes()[:20])
        with self.assertRaises(nncc.Error):
            self.gan.load(self.path, partial=True)

    def test_files_load_together_with_keys_renamed_and_skipped(self):
        bias, extra = self.path.with_name("bias"), self.path.with_name("extra")
        self.other.save(self.path, glob="g.*")
        write_safetensors(bias, "last.bias", [1, 2])
        write_safetensors(extra, "extra", [3])
        with self.assertRaisesRegex(nncc.Error, "no variable for extra;"):
            self.gan.load(self.path, bias, extra, rename="last.*=g.fc3.*", skip="d.*")
        unmatched = self.gan.load(self.path, bias, extra, rename="last.*=g.fc3.*", skip="d.*.weight", partial=True)
        self.assertEqual(unmatched, (["d.fc1.bias", "d.fc2.bias", "d.fc3.bias"], ["extra"]))
        assert_equal(self.gan.get("g.fc3.bias"), [1, 2])
        assert_equal(self.gan.get("g.fc3.weight"), self.other.get("g.fc3.weight"))

    def test_weights_come_with_notes_and_without_optimizers(self):
        self.other.train_step(REAL)
        self.other.set_note("classes", "caf\u00e9\nth\u00e9")
        self.other.save(self.path)
        self.assertEqual(self.gan.load(self.path, weights_only=True), ([], []))
        assert_equal(self.gan.state_dict(), self.other.state_dict())
        self.assertEqual((self.gan.get("g_opt.step"), self.gan.get("nncc.seed")), (0, 0))
        self.assertEqual(self.gan.get_note("classes"), "caf\u00e9\nth\u00e9")
        self.gan.set_note("classes", None)
        self.assertIsNone(self.gan.get_note("classes"))

    def test_nan_is_saved_only_when_asked_for(self):
        self.gan.set("g.fc3.bias", [1, np.nan])
        self.gan.save(self.path, allow_not_finite=True)
        with self.assertRaisesRegex(nncc.Error, "g.fc3.bias holds NaN"):
            self.gan.save(self.path)
        self.other.load(self.path)
        assert_equal(self.other.get("g.fc3.bias"), [1, np.nan])

    def test_an_average_follows_a_state_dict_that_lacks_it(self):
        model = nncc.load(artifact("averaged"))
        self.assertEqual(model.load_state_dict({"net.w": 5}), ([], []))
        self.assertEqual(model.state_dict(), {"net.w": 5, "fast.w": 5, "slow.w": 5, "scratch": 1})
        model.load_state_dict({"net.w": 6, "fast.w": 7})
        self.assertEqual(model.state_dict(), {"net.w": 6, "fast.w": 7, "slow.w": 7, "scratch": 1})
        self.assertEqual(model.load_state_dict({"scratch": 2}, strict=False), (["net.w"], []))

    def test_a_tied_variable_has_every_key(self):
        model, weight = nncc.load(artifact("tied")), np.arange(64, dtype="f4").reshape(4, 16)
        self.assertEqual(model.variables["table.weight"].tied_keys, ("head.weight",))
        self.assertEqual(model.load_state_dict({"head.weight": weight, "table.weight": weight[:]}), ([], []))
        with self.assertRaisesRegex(nncc.Error, "head.weight and table.weight have different values"):
            model.load_state_dict({"head.weight": weight + 1, "table.weight": weight + 2})
        assert_equal(model.state_dict(), {"table.weight": weight, "head.weight": weight})
        model.set("head.weight", -weight)
        assert_equal(model.get("head.weight"), -weight)
        assert_equal(model.predict([1]), weight[1:2] @ weight.T)
        listing = subprocess.check_output([os.environ["NNCC_RUN"], "info", artifact("tied")], text=True)
        self.assertRegex(listing, r"table.weight .*\n +also head.weight\n")

    def test_saving_a_rounded_tied_weight_over_its_original_keeps_that(self):
        exact, rounded = nncc.load(artifact("tied")), nncc.load(artifact("tied", "-frozen", "bf16"))
        weight = exact.get("head.weight")
        exact.save(self.path, glob="head.*")
        rounded.load(self.path)
        self.assertFalse(np.array_equal(rounded.get("head.weight"), weight))
        rounded.save(self.path)
        for key in ("head.weight", "table.weight"):
            exact.set(key, np.zeros_like(weight))
            exact.load(self.path, skip=key)
            assert_equal(exact.get(key), weight)

    def test_a_state_dict_is_judged_as_a_file_is(self):
        model = nncc.load(artifact("averaged"))
        self.assertEqual(model.load_state_dict({"net.w": 5, "net.mask": np.tri(3, dtype=bool).T}), ([], []))
        self.assertEqual(model.load_state_dict({"module._orig_mod.net.w": np.array(6, ">f8")}), ([], []))
        with self.assertRaisesRegex(nncc.Error, "the state has nothing for averaged"):
            model.load_state_dict({"nett.w": 7}, strict=False)
        self.assertEqual(model.get("net.w"), 6)

    def test_checksums_are_as_documented(self):
        self.gan.save(self.path)
        file = self.path.read_bytes()
        start = 8 + int.from_bytes(file[:8], "little")
        header = json.loads(file[8:start])
        metadata = header.pop("__metadata__")
        checksums = json.loads(metadata.pop("nncc.checksums"))
        for name, entry in header.items():
            data = file[start:][slice(*entry["data_offsets"])]
            crc = zlib.crc32(entry["dtype"].encode() + np.array(entry["shape"], "<i8").tobytes() + data)
            self.assertEqual(checksums[name], f"{crc:08x}")
        total = sum(zlib.crc32((key + value).encode()) for key, value in metadata.items() if key.startswith("nncc."))
        self.assertEqual(checksums["__metadata__"], f"{total % 2**32:08x}")
