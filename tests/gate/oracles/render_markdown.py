"""Prints the tags and the text that GitHub's Markdown engine makes of a file, with no sanitising."""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path

from cmarkgfm import Options, github_flavored_markdown_to_html


class Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.text = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)

    def handle_data(self, data: str) -> None:
        self.text += data


page = Page()
page.feed(github_flavored_markdown_to_html(Path(sys.argv[1]).read_text("utf-8"), Options.CMARK_OPT_UNSAFE))
print(json.dumps({"tags": sorted(page.tags), "text": page.text}))
