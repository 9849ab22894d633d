"""Counting tokens. tiktoken downloads an encoding on first use, so it is loaded only where it is needed."""

import re

from mcr.errors import McrError, unknown
from mcr.settings.certificates import refuse_bad_certificate

BYTES = "bytes"
# Tokenizers first split text into pieces like these, and no token spans two of them.
_WIDEST_TOKENS = re.compile(r"[^\r\n\w]?[^\W\d]{1,12}|\d{1,3}| ?[^\s\w]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+")
# Their vocabularies hold at least these, and a single byte is always a token.
_NARROWEST_TOKENS = re.compile(rb" ?[A-Za-z][a-z]?| {1,4}|.", re.DOTALL)
_CONTEXT_STEP = 1024


def count_tokens(text: str, tokenizer: str) -> int:
    if tokenizer == BYTES:
        return -(-_size(text) // 3)
    import tiktoken

    if tokenizer not in tiktoken.list_encoding_names():
        raise McrError(unknown("tokenizer", tokenizer, [BYTES, *tiktoken.list_encoding_names()]))
    try:
        return len(tiktoken.get_encoding(tokenizer).encode_ordinary(text))
    except (OSError, ValueError) as error:
        refuse_bad_certificate(error, f"the server of the encoding {tokenizer}")
        raise McrError(
            f"tiktoken could not download the encoding {tokenizer}. Count without it (--tokenizer bytes, or "
            "MCR_TOKENIZER=bytes), or point TIKTOKEN_CACHE_DIR at a copy"
        ) from None


def fits(text: str, budget: int, tokenizer: str) -> bool:
    """A token is at least a byte, so short text is not counted."""
    return _size(text) <= budget or count_tokens(text, tokenizer) <= budget


def most_tokens(text: str) -> int:
    """A count that errs high for any model's tokenizer, even on hashes and rare scripts."""
    return len(_NARROWEST_TOKENS.findall(text.encode(errors="replace")))


def was_cut_short(prompt: str, read: int) -> bool:
    """Did the server read fewer tokens than any tokenizer would find? Some cut a prompt to fit, and say nothing."""
    is_a_context_size = read > _CONTEXT_STEP // 2 and -16 <= read - round(read / _CONTEXT_STEP) * _CONTEXT_STEP <= 8
    if not is_a_context_size and read <= 2000:  # No context is so small; the server's count must mean something else.
        return False
    share = 0.9 if is_a_context_size else 0.5
    return read < share * _size(prompt) / 4 and read < share * len(_WIDEST_TOKENS.findall(prompt))


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))
