"""docs/cli.md has every command, flag and code that the source has, and no other."""

import re

from tests.cli.test_command_line import run_words
from tests.docs.pages import ROOT

PAGE = (ROOT / "docs/cli.md").read_text()
HYPHENATED = r"[a-z]+(?:-[a-z]+)+"


def source_without_comments():
    paths = [path for top in ("include", "src", "cli") for path in (ROOT / top).rglob("*.?pp")]
    # The page has ids of that form, and no codes.
    paths = [path for path in paths if "html" not in path.relative_to(ROOT).parts]
    return re.sub(r"(?m)(^|\s)//.*", "", "\n".join(path.read_text() for path in paths))


def test_the_codes_are_those_of_the_source():
    source = source_without_comments()
    section = PAGE[PAGE.index("\n## Codes\n") :]
    cells = "".join(re.findall(r"(?m)^\| (`[^|]*)\|", section))
    listed = set(re.findall(r"`([a-z-]+)`", cells))
    # A literal of hyphenated words is a code or a fold's reason. One word is known by its place.
    found = set(re.findall(f'"({HYPHENATED})"', source))
    found -= set(re.findall(f"`({HYPHENATED})`", PAGE[: PAGE.index("\n## Codes\n")])) - listed
    found |= set(re.findall(r'(?:Error\(|_error\(|Severity::\w+,\s*)"([a-z]+)"', source))
    found |= {word for word in listed if f'"{word}"' in source}
    assert not found - listed, f"add to docs/cli.md: {sorted(found - listed)}"
    assert not listed - found, f"remove from docs/cli.md: {sorted(listed - found)}"


def test_the_commands_and_flags_are_those_of_the_program():
    commands = re.findall(r"(?m)^  ([a-z]+) ", run_words("--help").out)
    assert commands == re.findall(r"(?m)^\| `dimwise ([a-z]+) ", PAGE)
    helps = "".join(run_words(command, "--help").out for command in commands)
    flags = set(re.findall(r"(?m)^  (--[a-z-]+)", helps))
    assert flags == set(re.findall(r"(?m)^\| `(--[a-z-]+)", PAGE))
