"""Commands that a message tells the user to run. The command line adds the user's --dir, --dataset and --config."""

import re
import shlex
from collections.abc import Iterator

QUOTED_COMMAND = re.compile(r"""`(mcr (?:'[^'\n]*'|"[^"\n]*"|[^`'"\n])+)`""")


def command_line(*words: object, **flags: object) -> str:
    """An example is `command_line("judge", judge=name, redo=True)`.

    A flag that is None is left out, and a list repeats it.
    """
    return printable(shlex.join(["mcr", *map(str, words), *flag_words(**flags)]))


def printable(command: str) -> str:
    """A name may have come with someone else's workspace, so it must not act on the terminal."""
    return "".join(character if character.isprintable() else "?" for character in command)


def suggested(*words: object, **flags: object) -> str:
    """Returns the same command, quoted to stand in a sentence."""
    return f"`{command_line(*words, **flags)}`"


def with_flags(text: str, **flags: object) -> str:
    """Adds these flags to each command that the text quotes, unless the command has them or cannot take them."""

    def completed(found: re.Match[str]) -> str:
        words = found[1].split()
        if "--help" in words or words[1:2] == ["approve"]:
            return found[0]
        added = {name: value for name, value in flags.items() if f"--{name}" not in words}
        return f"`{found[1]} {printable(shlex.join(flag_words(**added)))}".rstrip() + "`"

    return QUOTED_COMMAND.sub(completed, text)


def flag_words(**flags: object) -> Iterator[str]:
    for name, given in flags.items():
        spelling = name.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, bool):
                yield f"--{spelling}" if value else f"--no-{spelling}"
            elif value is not None:
                yield from (f"--{spelling}", str(value))
