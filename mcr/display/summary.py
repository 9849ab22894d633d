"""What a stage reports. Its fields are the `--json` output; its Markdown goes to the terminal and to Prefect."""

from collections.abc import Iterable, Sequence
from typing import Any

from tabulate import tabulate

from mcr.records.base import Record

CHECK_FAILED = 1
WORK_MISSING = 3


class Summary(Record):
    def markdown(self) -> str:
        raise NotImplementedError

    def in_brief(self) -> str:
        """What a pipeline prints of this stage."""
        return self.markdown()

    @property
    def exit_status(self) -> int:
        return 0

    def _repr_html_(self) -> str:
        """Renders the summary for a notebook. Only these few kinds of markup are read, so untrusted text stays text."""
        from markdown_it import MarkdownIt

        reader = MarkdownIt("zero").enable(["table", "heading", "list", "escape", "backticks"])
        # A `$` here is money, not mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{reader.render(self.markdown())}</div>'

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.markdown())


def plain(text: str) -> str:
    """Untrusted text as one line that neither a terminal nor a Markdown viewer will act on."""
    printable = "".join(character if character.isprintable() else " " for character in text)
    return printable.replace("\\", "\\\\").replace("|", "\\|").replace("<", "\\<").replace("](", "]\\(")


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], sides: Sequence[str] | None = None) -> str:
    """With `sides`, the cells stay as they are written and each column is aligned to its side."""
    cells = [[plain(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    return tabulate(
        cells, headers, tablefmt="github", floatfmt=".3f", missingval="-", disable_numparse=bool(sides), colalign=sides
    )


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part)
