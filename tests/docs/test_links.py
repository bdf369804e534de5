"""Checks that links between pages lead to files and headings that exist, and that the README lists every page."""

import re
import unittest

from pages import PAGES, SOURCE, prose


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    without_code = re.sub(r"`[^`\n]*`|^    .*", "", prose(page), flags=re.MULTILINE)
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in link]


class Links(unittest.TestCase):
    def test_every_link_resolves(self):
        for page in PAGES:
            for link in links(page):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                with self.subTest(page=page.name, link=link):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_readme_lists_every_page(self):
        listed = {SOURCE / link for link in links(PAGES[0])}
        self.assertEqual(set(PAGES[1:]) - listed, set())
