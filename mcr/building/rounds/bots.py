"""Telling bots from people. Some bots are ordinary users to GitHub."""

import re
from collections.abc import Collection

from mcr.records.pulls import Account

# A lower-case "bot" must stand apart, or Talbot and Abbot would be bots.
_BOT_NAME = re.compile(r"\[bot\]$|[a-z0-9]Bot$|(?i:(?:^|[-_])(?:ro)?bot(?:$|[-_\d])|[-_](?:ci|automation)$)")
_KNOWN_BOTS = re.compile(
    "bors|chatgpt-codex-connector|claassistant|claude|codecov(-commenter|-io)?|coderabbitai|codex|coveralls|cursor|"
    "copilot(-pull-request-reviewer)?|dependabot|elasticmachine|gemini-code-assist|github-actions|googlebot|"
    "greptile(ai)?|mergify|msftbot|netlify|pep8speaks|pytorchbot|renovate|sonarcloud|sourcery-ai|sparkqa|vercel"
)
_ADDRESSED = re.compile(r"@([\w\[\]-]+)[\s,:]*(.*)", re.DOTALL)
_SLASH_COMMAND = re.compile(r"/[a-z][\w-]*( +\S+){0,4}|(bugbot|cursor|baz) (run|review)", re.IGNORECASE)
_MOST_WORDS_IN_A_COMMAND = 6


def is_bot(account: Account, named: Collection[str] = ()) -> bool:
    """`named` are the further logins that the user's settings list."""
    login = account.login or ""
    listed = bool(_KNOWN_BOTS.fullmatch(login.lower())) or login.lower() in map(str.lower, named)
    return account.is_bot or listed or bool(_BOT_NAME.search(login))


def summons_bot(body: str, named: Collection[str] = ()) -> bool:
    """Is the comment only a command, such as `@coderabbitai review` or `/retest`?"""
    text = body.strip()
    if addressed := _ADDRESSED.fullmatch(text):
        return is_bot(Account(login=addressed[1]), named) and len(addressed[2].split()) <= _MOST_WORDS_IN_A_COMMAND
    return bool(_SLASH_COMMAND.fullmatch(text))
