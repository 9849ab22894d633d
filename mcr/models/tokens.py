"""Counting tokens. tiktoken downloads an encoding on first use, so it is loaded only where it is needed."""

import logging
import threading
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from mcr.errors import McrError, unknown

if TYPE_CHECKING:
    from tiktoken import Encoding

log = logging.getLogger(__name__)

BYTES = "bytes"
DOWNLOAD_SECONDS = 20.0


def count_tokens(text: str, tokenizer: str) -> int:
    if tokenizer == BYTES:
        return -(-_size(text) // 3)
    if (encoding := load_encoding(tokenizer)) is None:
        raise McrError(
            f"tiktoken could not download the encoding {tokenizer}. Count without it (--tokenizer bytes, or "
            "MCR_TOKENIZER=bytes), or point TIKTOKEN_CACHE_DIR at a copy"
        )
    return len(encoding.encode_ordinary(text))


def fits(text: str, budget: int, tokenizer: str) -> bool:
    """A token is at least a byte, so short text is not counted."""
    return _size(text) <= budget or count_tokens(text, tokenizer) <= budget


@cache
def or_bytes(tokenizer: str) -> str:
    """The tokenizer if it can be had, else BYTES, with one warning."""
    if tokenizer == BYTES or load_encoding(tokenizer):
        return tokenizer
    log.warning("tiktoken could not download %s, so tokens are counted as bytes / 3, which errs high.", tokenizer)
    return BYTES


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


@cache
def load_encoding(name: str) -> "Encoding | None":
    """None if it cannot be had. The download has no timeout, so it runs in a thread that can be left behind."""
    import tiktoken

    if name not in tiktoken.list_encoding_names():
        raise McrError(unknown("tokenizer", name, [BYTES, *tiktoken.list_encoding_names()]))
    loaded: list[Encoding] = []

    def load() -> None:
        with suppress(OSError, ValueError):
            loaded.append(tiktoken.get_encoding(name))

    thread = threading.Thread(target=load, daemon=True)
    thread.start()
    thread.join(DOWNLOAD_SECONDS)
    return loaded[0] if loaded else None
