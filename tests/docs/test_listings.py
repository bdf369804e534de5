"""Runs the command of each console block in architecture.md, and compares its output with the block.

A block is "$ COMMAND" and then the output. A line of "..." stands for any lines, and "..." within a line for any text.
LLVM's versions name and indent things differently, so in IR and assembly neither names after % nor spacing count.
"""

import os
import re
import tempfile
import unittest
from pathlib import Path

from pages import BUILD, SOURCE, blocks, run

PAGE = SOURCE / "docs/architecture.md"
ELISION = "..."


def without_names(text):
    return "\n".join(" ".join(line.split()) for line in re.sub(r"%[\w.]+", "%", text).splitlines())


def first_difference(listing, output):
    """Gives the first run of the listing's lines that the output lacks at that place, or None."""
    output, position = output.rstrip("\n") + "\n", 0
    runs = re.split(rf"^{re.escape(ELISION)}\n", listing.rstrip("\n") + "\n", flags=re.MULTILINE)
    for i, lines in enumerate(runs):
        pattern = ".*".join(map(re.escape, lines.split(ELISION)))
        start, end = r"\A" if i == 0 else "^", r"\Z" if lines and i == len(runs) - 1 else ""
        found = re.compile(start + pattern + end, re.MULTILINE).search(output, position)
        if not found:
            return lines
        position = found.end()
    return None


class Listings(unittest.TestCase):
    def test_each_listing_is_what_its_command_prints(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in "compiler", "models":
            (folder / name).symlink_to(SOURCE / name)
        environment = dict(os.environ, PATH=f"{BUILD}/bin:{os.environ['PATH']}")
        stages = set()
        for block in blocks(PAGE):
            if block.file:
                (folder / block.file).write_text(block.code)
            if block.language != "console":
                continue
            command, _, listing = block.code.removeprefix("$ ").partition("\n")
            stages.update(re.findall(r"-emit (\w+)", command))
            with self.subTest(block.place):
                output = run(["bash", "-c", command], folder, env=environment)
                if re.search(r"-emit (llvm|asm)", command):
                    listing, output = without_names(listing), without_names(output)
                if missing := first_difference(listing, output):
                    self.fail(f"`{command}` does not print:\n{missing}")
        self.assertEqual(stages, {"recorded", "graph", "fusion", "layout", "schedule", "llvm", "asm"})

    def test_only_what_is_elided_may_differ(self):
        output = "one\ntwo\nthree\nfour\n"
        for listing in output, "one\n...\nfour\n", "...\nt...o\nthree\n...\n":
            self.assertIsNone(first_difference(listing, output), listing)
        for listing in "two\n...\n", "...\nthree\n", "one\nthree\n...\n", "...\nthree\n...\ntwo\n...\n", "o...four\n":
            self.assertIsNotNone(first_difference(listing, output), listing)
