"""Every link of the manual leads to a file, and to a heading in it if it names one."""
import re

import pytest
from markdown_it import MarkdownIt

from harness import ROOT

MANUAL = sorted(ROOT.glob("doc/*.md"))
PAGES = [ROOT / "README.md", *MANUAL, *sorted(ROOT.glob("tests/**/README.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them: in lower case, without punctuation, and with a hyphen for each space."""
    parsed = tokens(page)
    return {re.sub(r"[^\w\- ]", "", text.content.lower()).replace(" ", "-")
            for opening, text in zip(parsed, parsed[1:]) if opening.type == "heading_open"}


def links(page):
    targets = [child.attrGet("href") or child.attrGet("src")
               for token in tokens(page) for child in token.children or []]
    return [target for target in targets if target and not target.startswith("https://")]


def broken_links(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [link for link in links(page) if not leads_somewhere(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `--at` option\n\n[a](#the---at-option) [b](page.md#other) ![c](gone.png)\n")
    assert broken_links(page) == ["page.md#other", "gone.png"]


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert [page.name for page in MANUAL if page not in listed] == []
