"""Installs nncc with pip, outside the checkout, and uses it. `./dev test-wheel` runs this.

The sources are built once: the sdist becomes a git repository, pip installs from its URL, and the wheel that pip has
then cached is installed elsewhere.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
VERSION = re.search(r"project\(nncc VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[1]
FOLDER = tempfile.TemporaryDirectory()
ROOT = Path(FOLDER.name).resolve()
HINTS = ("NNCC", "PYTHON", "LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH", "GIT_", "PIP_NO_CACHE_DIR")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(HINTS)}
ENVIRONMENT |= {"PIP_CACHE_DIR": str(ROOT / "cache"), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
COMES_WITH_A_C_COMPILER = r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so\.\d"

# y = 2 a - 3 b + 0.5, in files that need libzip, zlib and the tables of ICU
WRITE_DATA = """
import numpy as np
x = np.random.default_rng(0).normal(size=(256, 2))
y = x @ [[2], [-3]] + 0.5
np.savez_compressed("x.npz", x=x)
np.savetxt("y.csv", y, header="\\u5024", comments="", encoding="shift_jis")
"""
TRAIN = """
import nncc, numpy as np
y = np.loadtxt("y.csv", skiprows=1, ndmin=2, encoding="shift_jis")
with nncc.load("linreg.so") as model:
    model.fit("train_step", np.load("x.npz")["x"], y, epochs=100)
    model.save("python.safetensors")
    print(f"{model.predict([[1, 2]]).item():.3f}")
"""
PREDICTION = "-3.500\n"


def run(*command, folder=ROOT, **variables):
    result = subprocess.run(
        command, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        raise AssertionError(f"{command} ended with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def new_environment(name):
    run(sys.executable, "-m", "venv", "--without-pip", ROOT / name)
    return ROOT / name


def pip(prefix, *arguments):
    return run(ROOT / "tools/bin/pip", "--python", prefix / "bin/python", *arguments)


def wheel():
    (path,) = (ROOT / "cache").rglob("nncc-*.whl")
    return path


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def setUpModule():
    unittest.addModuleCleanup(FOLDER.cleanup)
    run(sys.executable, "-m", "venv", "tools")
    run("tools/bin/pip", "install", "build", "pip>=23.2")
    run("tools/bin/python", "-m", "build", "--sdist", "--outdir", ROOT, SOURCE)
    run("tar", "xf", f"nncc-{VERSION}.tar.gz")
    repository = ROOT / f"nncc-{VERSION}"
    for arguments in ("init",), ("add", "."), ("commit", "--no-gpg-sign", "--no-verify", "-m", "Sources"):
        run("git", "-c", "user.name=nncc", "-c", "user.email=", *arguments, folder=repository)
    commit = run("git", "rev-parse", "HEAD", folder=repository).strip()  # pip caches only what cannot change
    pip(new_environment("from-git"), "install", f"git+{repository.as_uri()}@{commit}")
    shutil.rmtree(repository)


class Uses:
    """What must work in any environment that has nncc, once its bin/ is on PATH."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model = self.prefix / "share/doc/nncc/models/linreg.c"

    def use(self, *command, **variables):
        return run(*command, folder=self.folder, PATH=f"{self.prefix}/bin:{os.environ['PATH']}", **variables)

    def train(self):
        self.use("nncc", self.model)
        self.use("python", "-c", WRITE_DATA)
        data = "--input", "x=x.npz", "--input", "y=y.csv:\u5024,encoding=shift_jis"
        self.use("nncc-run", "fit", "linreg.so", *data, "--epochs", "100", "--save", "run.safetensors")

    def test_the_programs_have_the_version(self):
        for program in "nncc", "nncc-run", "nncc-bench":
            self.assertEqual(self.use(program, "--version"), f"{program} {VERSION}\n")

    def test_python_and_nncc_run_train_for_a_cmake_application(self):
        self.train()
        self.assertEqual(self.use("python", "-c", TRAIN), PREDICTION)
        self.use("cmake", "-S", Path(__file__).with_name("fixtures"), "-B", ".", f"-DMODEL={self.model}")
        self.assertIn(f"={self.prefix}/lib/cmake/nncc\n", (self.folder / "CMakeCache.txt").read_text())
        self.use("cmake", "--build", ".")
        self.assertEqual(self.use("./app", "python.safetensors"), PREDICTION)
        self.assertEqual(self.use("./app_shared", "run.safetensors"), PREDICTION)
        self.assertNotIn("jansson", self.use("ldd", "app", "app_shared", "libplugin.so"))

    def test_an_application_links_through_pkg_config(self):
        self.train()
        self.use("nncc", self.model, "-o", "linreg.a")
        shutil.copy(Path(__file__).with_name("fixtures") / "app.c", self.folder)
        for flags in (
            "$(pkg-config --cflags --libs nncc) -Wl,-rpath,$(pkg-config --variable=libdir nncc)",
            "-static $(pkg-config --static --cflags --libs nncc)",
        ):
            script = f'eval "cc app.c linreg.a {flags}" && ./a.out run.safetensors'
            self.assertEqual(self.use("sh", "-c", script, PKG_CONFIG_PATH=f"{self.prefix}/lib/pkgconfig"), PREDICTION)
        self.assertNotIn("jansson", (self.prefix / "lib/pkgconfig/nncc.pc").read_text())

    def test_it_verifies_with_its_own_openblas(self):
        self.assertIn("code matches the reference", self.use("nncc", self.model, "-verify"))

    def test_it_compiles_for_a_gpu(self):
        self.assertIn(".entry", self.use("nncc", self.model, "-target", "nvptx", "-emit", "asm"))

    def test_python_finds_the_compiler_without_the_path_and_leaves_pytorch_alone(self):
        (self.folder / "torch.py").write_text("raise SystemExit('torch was imported')")
        script = "import nncc; print(nncc._installation.find_compiler())"
        found = run(self.prefix / "bin/python", "-c", script, folder=self.folder, PATH="")
        self.assertEqual(found, f"{self.prefix}/bin/nncc\n")

    def test_every_library_is_its_own_or_comes_with_a_c_compiler(self):
        files = [*self.prefix.glob("bin/nncc*"), *self.prefix.rglob("libnncc_runtime.so*")]
        self.assertEqual(len(files), 6)
        self.use("nncc", self.model)
        libraries = re.findall(r"(\S+) => (.*)", self.use("ldd", "./linreg.so", *files))
        self.assertLessEqual({"libc", "libzip", "libicuuc"}, {name.split(".")[0] for name, _ in libraries})
        for name, path in libraries:
            if not re.fullmatch(COMES_WITH_A_C_COMPILER, name):
                self.assertTrue(path.startswith(f"{self.prefix}/"), f"{name} is {path}")


class FromGit(Uses, unittest.TestCase):
    prefix = ROOT / "from-git"


class FromTheWheel(Uses, unittest.TestCase):
    prefix = ROOT / "from the wheel"

    @classmethod
    def setUpClass(cls):
        pip(new_environment(cls.prefix.name), "install", wheel())


class Contents(unittest.TestCase):
    def setUp(self):
        self.archive = self.enterContext(zipfile.ZipFile(wheel()))
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        package = SOURCE / "runtime/python/nncc"
        self.modules = {f"nncc/{path}" for path in files_in(package) if "__pycache__" not in path.parts}

    def test_it_serves_any_python_and_has_every_module(self):
        self.assertEqual(wheel().name, f"nncc-{VERSION}-py3-none-linux_x86_64.whl")
        self.assertEqual(self.modules - set(self.archive.namelist()), set())

    def test_only_the_extra_needs_pytorch(self):
        metadata = self.archive.read(f"nncc-{VERSION}.dist-info/METADATA").decode()
        needs = re.findall(r"^Requires-Dist: (\w+)[^;\n]*(?:; (.*))?", metadata, re.MULTILINE)
        self.assertEqual(needs, [("numpy", ""), ("torch", 'extra == "torch"'), ("safetensors", 'extra == "torch"')])

    def test_the_libraries_come_with_their_licences(self):
        licences = " ".join(name for name in self.archive.namelist() if "/licences/" in name)
        for name in "llvm", "openblas", "jansson", "libzip", "icu", "zlib", "Apache-2.0":
            self.assertIn(name, licences)

    def test_uninstalling_leaves_no_file(self):
        prefix = new_environment("emptied")
        before = files_in(prefix)
        pip(prefix, "install", "--no-deps", wheel())
        pip(prefix, "uninstall", "--yes", "nncc")
        self.assertEqual(files_in(prefix), before)

    def test_a_target_folder_has_the_programs_and_the_module(self):
        run("tools/bin/pip", "install", "--no-deps", "--target", self.folder, wheel())
        script = "import nncc, subprocess, sys; subprocess.run([nncc._installation.find_compiler(), sys.argv[1]]);"
        script += "print(*nncc.load('linreg.so').functions, nncc._installation.find_runtime())"
        found = run(FromGit.prefix / "bin/python", "-c", script, SOURCE / "models/linreg.c", folder=self.folder)
        self.assertEqual(found, f"train_step predict {self.folder}/nncc/libnncc_runtime.so.2\n")
        self.assertIn("train_step", run("bin/nncc-run", "info", "linreg.so", folder=self.folder))

    def test_the_module_installs_alone(self):
        run("tools/bin/pip", "install", "--no-deps", "--target", self.folder, SOURCE / "runtime/python")
        self.assertEqual(sorted(os.listdir(self.folder)), ["nncc", f"nncc-{VERSION}.dist-info"])
        self.assertEqual(self.modules - {str(path) for path in files_in(self.folder)}, set())


if __name__ == "__main__":
    unittest.main()
