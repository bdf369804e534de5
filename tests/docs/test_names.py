"""Checks that the source files and identifiers that the manual names in backquotes exist.

A path may leave out its first folders, as `schedule/fuse.c` does. One with a word in capitals is a pattern.
"""

import re
import unittest

from pages import PAGES, SOURCE, blocks, prose

FOLDERS = "bench", "cmake", "compiler", "include", "models", "runtime", "tests"
TREE = [path for folder in FOLDERS for path in [SOURCE / folder, *(SOURCE / folder).rglob("*")]]
PATHS = [f"/{path.relative_to(SOURCE)}{'/' if path.is_dir() else ''}" for path in TREE]
# Not cmake/, which is also a folder of an installation.
FROM_THE_TOP = r"(bench|compiler|include|models|runtime|tests)/[\w./]*"
ARCHITECTURE = SOURCE / "docs/architecture.md"


def quoted(page, pattern):
    return {text for text in re.findall(r"`([^`\n]+)`", prose(page)) if re.fullmatch(pattern, text)}


def missing(paths):
    named = {path for path in paths if not re.search(r"[A-Z]{3}", path)}
    return {path for path in named if not any(known.endswith((f"/{path}", f"/{path}/")) for known in PATHS)}


class Names(unittest.TestCase):
    def test_paths_from_the_top_of_the_tree_exist(self):
        for page in PAGES:
            with self.subTest(page.name):
                self.assertEqual(missing(quoted(page, FROM_THE_TOP)), set())

    def test_every_file_and_folder_of_the_architecture_exists(self):
        paths = quoted(ARCHITECTURE, r"[\w/]+(/|\.(c|h|def|txt))") - {block.file for block in blocks(ARCHITECTURE)}
        self.assertGreater(len(paths), 50)
        self.assertEqual(missing(paths), set())

    def test_the_identifiers_of_the_internals_exist(self):
        sources = [
            path for path in TREE if path.suffix in {".c", ".h", ".def"} and SOURCE / "tests" not in path.parents
        ]
        words = {word for path in sources for word in re.findall(r"\w+", path.read_text())}
        for page in ARCHITECTURE, SOURCE / "docs/artifact.md":
            names = {name for name in quoted(page, r"[A-Za-z_]\w*") if not name.startswith(("mlp_small_", "PREFIX_"))}
            with self.subTest(page.name):
                self.assertGreater(len(names), 20)
                self.assertEqual(names - words, set())
