"""Write docs/cli.md from the command line's own help."""

from pathlib import Path

from typer.main import get_command

from evenhand.cli import app

PAGE = Path(__file__).parents[1] / "docs" / "cli.md"
INTRODUCTION = """# The command line

This page is generated from `--help`. Bad input or usage exits 2, and a run that stopped before its end exits 3.
Progress goes to standard error, and findings to standard output.
"""


def reference() -> str:
    group = get_command(app)
    sections = [INTRODUCTION]
    for name, command in group.commands.items():
        context = command.context_class(command, info_name=f"evenhand {name}", terminal_width=100)
        sections.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
