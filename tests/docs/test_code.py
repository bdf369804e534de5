"""Compiles each block of code in the manual. What a C or C++ block holds decides how:

- NN_FUNCTION: a model, for nncc. It may leave out its #include.
- main(): a program. It may include the header of a model from its own page, or from models/.
- Anything else is a fragment: functions, or the statements of one. fragments.h declares the names that it leaves free.
"""

import os
import re
import tempfile
import unittest
from pathlib import Path

from pages import PAGES, SOURCE, blocks, prose, run

NNCC = os.environ["NNCC"]
COMPILERS = {"c": ["cc", "-std=gnu11", "-xc"], "cpp": ["c++", "-std=c++17", "-xc++"]}
FLAGS = ["-fsyntax-only", "-Wall", "-Wno-unused", "-Werror", "-I.", f"-I{SOURCE}/include", f"-I{SOURCE}/tests/docs"]
DEFINITION = re.compile(r"^(?!(?:if|for|while|switch|else)\b)\w[\w *]*[ *]\w+\([^;{]*\) \{", re.MULTILINE)

TABLE_MODEL = """
#include <math.h>
#include <nncc/model.h>
NN_FUNCTION(table) {
  nn_dim rows = nn_batch(8);
  nn_tensor x = nn_input("x", NN_F32, rows, 8), y = nn_input("y", NN_F32, rows, 8);
  nn_tensor image = nn_input("image", NN_F32, rows, 3, 8, 8), labels = nn_input("labels", NN_I32, rows);
  nn_tensor loss = nn_mean(nn_linear("head", x, 1));
  int i = 0;
  %s;
}
"""


def in_languages(page, *languages):
    return [block for block in blocks(page) if block.language in languages]


class Code(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def compile_model(self, code, name):
        (self.folder / name).write_text(f"#include <nncc/model.h>\n{code}")
        run([NNCC, name], self.folder)

    def compile_application(self, block):
        code = block.code
        if "main(" not in code:
            code = code if DEFINITION.search(code) else f"int fragment(void) {{\n{code}return 0;\n}}"
            code = f'#include "fragments.h"\n{code}'
        for name in re.findall(r'#include "(\w+)\.h"', code.replace('"fragments.h"', '"mlp_small.h"')):
            if not (self.folder / f"{name}.h").exists():
                run([NNCC, SOURCE / f"models/{name}.c"], self.folder)
        run([*COMPILERS[block.language], *FLAGS, "-"], self.folder, input=code)

    def test_c_and_cpp_compile(self):
        for page in PAGES:
            if page.name == "converter.md":  # its header comes from PyTorch; tests/converter/ runs it
                continue
            for block in in_languages(page, *COMPILERS):
                with self.subTest(block.place):
                    if "NN_FUNCTION(" in block.code:
                        self.compile_model(block.code, block.file or "model.c")
                    else:
                        self.compile_application(block)

    def test_python_and_shell_parse(self):
        for page in PAGES:
            for block in in_languages(page, "python"):
                compile(block.code, block.place, "exec")
            for block in in_languages(page, "sh"):
                with self.subTest(block.place):
                    run(["bash", "-n"], self.folder, input=block.code)

    def test_cmake_parses(self):
        for page in PAGES:
            for block in in_languages(page, "cmake"):
                (self.folder / "block.cmake").write_text(f"if(FALSE)\n{block.code}endif()\n")
                with self.subTest(block.place):
                    run(["cmake", "-P", "block.cmake"], self.folder)

    def test_the_pytorch_table_compiles(self):
        calls = re.findall(r"`(nn_\w+\([^`]*)`", prose(SOURCE / "docs/pytorch.md").partition("\n## ")[2])
        self.assertGreater(len(calls), 40)
        self.compile_model(TABLE_MODEL % ";\n".join(calls), "table.c")
