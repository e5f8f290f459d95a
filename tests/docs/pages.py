"""Reads the examples out of the manual's pages.

An example is a fenced block of console, python, pycon, toml, js or cpp. Comments, which readers
do not see, say more about one on the line above its fence:

    <!-- example: declarations -->   C++ that goes at file scope, and not into a function
    <!-- example: file NAME -->      also saved under this name, for later examples
    <!-- example: published -->      run only if DIMWISE_PUBLISHED is a folder of its models
    <!-- example: skip REASON -->    not run

or hold a whole example that only prepares or checks others:

    <!-- hidden cpp [declarations | file NAME]
    ...
    -->
"""

import os
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLISHED = os.environ.get("DIMWISE_PUBLISHED")

BLOCK = re.compile(
    r"^(?: *<!-- example:(?P<note>[^\n]*?)-->\n)?(?P<indent> *)```(?P<language>[^\n]*)\n"
    r"(?P<text>.*?)^(?P=indent)```$"
    r"|^<!-- hidden (?P<hidden_language>\w+)(?P<hidden_note>[^\n]*)\n(?P<hidden_text>.*?)^-->$",
    re.MULTILINE | re.DOTALL,
)
NOTE = re.compile(r"|declarations|published|file (?P<file>\S+)|skip \S.*")
PROMPT = re.compile(r"^ *\$ dimwise ", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    language: str
    text: str
    line: int  # that of the text's first
    is_declarations: bool = False
    file: str | None = None


def examples_in(markdown: str) -> list[Example]:
    """Raises a ValueError where the page has an example that would silently not run."""
    examples = []
    for block in BLOCK.finditer(markdown):
        prefix = "" if block["text"] is not None else "hidden_"
        language, text = block[prefix + "language"].strip(), block[prefix + "text"]
        line = markdown.count("\n", 0, block.start(prefix + "text")) + 1
        note = NOTE.fullmatch((block[prefix + "note"] or "").strip())
        if note is None:
            raise ValueError(f"line {line}: the comment on this example means nothing")
        if note[0].startswith("skip") or (note[0] == "published" and not PUBLISHED):
            continue
        if language != "console" and PROMPT.search(text):
            raise ValueError(f"line {line}: commands belong in a console block")
        examples.append(
            Example(language, textwrap.dedent(text), line, note[0] == "declarations", note["file"])
        )
    prose = BLOCK.sub("", markdown)
    if stray := re.search(r"^ *(\$ dimwise |<!-- (example:|hidden )|```).*", prose, re.MULTILINE):
        raise ValueError(f"this is not part of an example that runs: {stray[0].strip()}")
    return examples


def commands_in(console: str) -> list[tuple[str, str]]:
    """Each command of a console block, with the output shown for it."""
    parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", console, flags=re.MULTILINE)
    if parts[0]:
        raise ValueError(f"output without a command: {parts[0]}")
    return list(zip(parts[1::2], parts[2::2], strict=True))


def shows(shown: str, output: str) -> bool:
    """A line of `...` stands for any lines, and ` ...` at the end of one for its rest."""

    def pattern(line: str) -> str:
        if line.strip() == "...":
            return r"(?:.*\n)*?"
        if line.endswith(" ..."):
            return re.escape(line.removesuffix(" ...")) + r".*\n"
        return re.escape(line) + r"\n"

    ended = output if output.endswith("\n") or not output else output + "\n"
    return re.fullmatch("".join(map(pattern, shown.splitlines())), ended) is not None
