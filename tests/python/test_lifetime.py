import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import nncc
import numpy as np
from artifacts import SOURCE, artifact
from nncc import _installation


class Lifetime(unittest.TestCase):
    def test_a_closed_model_refuses_every_use(self):
        with nncc.load(artifact("gan"), threads=2) as gan:
            sample = gan.sample
        gan.close()
        fit, get, save = lambda: gan.fit("train_step", [[0, 0]]), lambda: gan.get("g_opt.lr"), lambda: gan.save("x")
        for use in (lambda: sample(rows=1), gan.state_dict, fit, get, save):
            with self.assertRaisesRegex(ValueError, "the model is closed"):
                use()

    def test_the_instance_lives_as_long_as_one_of_its_functions(self):
        with tempfile.TemporaryDirectory() as folder:
            path = shutil.copy(artifact("gan"), Path(folder, "short_lived.so"))
            sample = nncc.load(path).sample
            self.assertEqual(sample(rows=2).shape, (2, 2))
            self.assertIn("short_lived.so", Path("/proc/self/maps").read_text())
            del sample
            self.assertNotIn("short_lived.so", Path("/proc/self/maps").read_text())

    def test_threads_take_turns(self):
        gan, real = nncc.load(artifact("gan")), np.ones((64, 2), np.float32)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(gan.train_step, [real] * 400))
        self.assertEqual(gan.get("g_opt.step"), 400)

    def test_a_failure_to_open_names_its_cause(self):
        with self.assertRaisesRegex(nncc.Error, r"absent\.so") as caught:
            nncc.load("absent.so")
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).status, 3)
        with self.assertRaisesRegex(nncc.Error, "threads"):
            nncc.load(artifact("gan"), threads=-1)
        with self.assertRaisesRegex(ValueError, "seed is -1"):
            nncc.load(artifact("gan"), seed=-1)
        with self.assertRaisesRegex(ValueError, "null character"):
            nncc.load(f"{artifact('gan')}\0")


class Library(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = dict(os.environ, PYTHONPATH=str(self.root / "runtime/python"), PATH=str(self.root / "bin"))
        self.library = self.environment.pop("NNCC_RUNTIME_LIBRARY")
        shutil.copytree(SOURCE / "runtime/python", self.root / "runtime/python")

    def open_a_model(self, **variables):
        script = f"import nncc; nncc.load('{artifact('gan')}'); print(open('/proc/self/maps').read())"
        command = [sys.executable, "-c", script]
        return subprocess.run(command, env=self.environment | variables, capture_output=True, text=True, check=False)

    def test_each_place_is_preferred_to_the_one_before(self):
        (self.root / "bin").mkdir()
        (self.root / "bin/nncc-run").touch(0o755)
        for folder in ("loader", "lib", "build/lib", "runtime/python/nncc"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
            copy = shutil.copy(self.library, self.root / folder / "libnncc_runtime.so.2")
            self.assertIn(str(copy), self.open_a_model(LD_LIBRARY_PATH=str(self.root / "loader")).stdout)

    def test_a_wrong_library_is_named(self):
        for path in ("/absent.so", "libm.so.6"):
            self.assertRegex(self.open_a_model(NNCC_RUNTIME_LIBRARY=path).stderr, f"nncc's runtime: .*{path}")


class Compiler(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.enterContext(mock.patch.dict(os.environ, PATH=str(self.root / "path/bin"), NNCC_COMPILER=""))

    def make_program(self, name):
        (self.root / name).parent.mkdir(parents=True)
        (self.root / name).touch(0o755)
        return self.root / name

    def find_from(self, package):
        with mock.patch.object(_installation, "PACKAGE", self.root / package):
            return _installation.find_compiler()

    def test_each_place_is_preferred_to_the_one_before(self):
        os.environ["NNCC_RUNTIME_LIBRARY"] = str(self.root / "other/lib/x86_64-linux-gnu/libnncc_runtime.so.2")
        for name in ("path/bin/nncc", "other/bin/nncc", "build/bin/nncc"):
            self.assertEqual(self.make_program(name), self.find_from("runtime/python/nncc"))
        os.environ["NNCC_COMPILER"] = str(self.make_program("named/compiler"))
        self.assertEqual(self.find_from("runtime/python/nncc"), self.root / "named/compiler")

    def test_an_installation_has_its_own(self):
        self.make_program("path/bin/nncc")
        own = self.make_program("bin/nncc")
        for package in ("lib/python3/dist-packages/nncc", "lib64/python3.13/site-packages/nncc", "nncc"):
            self.assertEqual(self.find_from(package), own)

    def test_a_missing_compiler_is_named(self):
        del os.environ["NNCC_RUNTIME_LIBRARY"]
        with self.assertRaisesRegex(OSError, "build/bin/nncc or on PATH.*NNCC_COMPILER"):
            self.find_from("runtime/python/nncc")
        self.make_program("path/bin/nncc")
        os.environ["NNCC_COMPILER"] = "/absent"
        with self.assertRaisesRegex(OSError, "NNCC_COMPILER is /absent"):
            self.find_from("runtime/python/nncc")
