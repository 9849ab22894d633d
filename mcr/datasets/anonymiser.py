"""Replacing people's logins, names and e-mail addresses by pseudonyms, in rows and in what reviewers said of them."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from itertools import count
from typing import Any, TypeVar

from mcr.datasets.dataset import Dataset
from mcr.records.base import Record

R = TypeVar("R", bound=Record)

# A text is classed by the field that holds it. Any other field holds prose, which may quote code.
_PEOPLE = {"author", "committer", "user", "login", "reviewer", "assignee"}
_CODE = {"diff", "cumulative_diff", "patch", "diff_hunk", "file", "file_path", "rule"}
_KEPT = re.compile(
    r"(.*_)?(id|sha|at|state|language)|sha|repo|event_type|author_role|in_reply_to|lines|taxonomy|severity|visibility"
    r"|source|contributors|annotator|status|served_by"
)
_NOBODY = re.compile(r"|ghost|unknown|github|.*\[bot\]", re.IGNORECASE)

_LOGIN = r"[A-Za-z\d][\w-]{0,38}(?<![-_])"
_EMAIL = r"(?<![\w.%+])\w[\w.%+-]{0,63}@(?:[A-Za-z\d-]{1,63}\.){1,8}(?P<ending>[A-Za-z]{2,24})(?![\w(])"
_MENTION = rf"(?<![^\W_])@(?P<mention>{_LOGIN})(?![^\W_]|/\w)"  # `@scope/package` and `@org/team` are no person.
_BEFORE_A_LOGIN = r"(?i:github\.com[/:]|/home/|[/\\]Users[/\\]|(?:TODO|FIXME|XXX|NOTE|HACK) ?\()"
_PROFILE = rf"(?P<lead>{_BEFORE_A_LOGIN})(?P<profile>{_LOGIN})(?![\w.]*@)"
_QUOTED_CODE = re.compile(r"(^ {0,3}```.*?(?:^ {0,3}```|\Z)|`[^`\n]+`)", re.DOTALL | re.MULTILINE)
_DECORATOR = re.compile(r"^[+\- ]?[ \t]*(?:/?\*+[ \t]*)?@([\w-]+)", re.MULTILINE)
_TRAILER = re.compile(r"^[\w-]+-by: *([^<\n]{1,80}?) *<([^>\n]{1,320})>", re.IGNORECASE | re.MULTILINE)
_NO_REPLY = re.compile(r"(?:\d+\+)?(.+)@users\.noreply\.github\.com")
_NO_MAILBOX = re.compile(r"git@.*|.*[@.]example\.(com|org|net)|.*\.(png|jpe?g|gif|svg|webp|js|ts|css|json|patch)")
# In code, `a@b.weights` is a product of matrices, so an address there needs an ending that is in use.
_ENDING = re.compile(r"[a-z]{2}|com|org|net|edu|gov|mil|int|info|biz|dev|app|xyz|name|email|tech|cloud|local")
_LONG_NAME = 7  # A shorter one is too likely to be a word of the code.
_WORD = re.compile(r"\w+")


def _texts(value: Any, field: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else ((field, each) for each in value):
            yield from _texts(each, name)


class Anonymiser:
    """Pseudonyms are numbers in order of appearance, since anyone could match a hash against a list of logins.

    They are counted over the whole dataset, so that exports of its parts agree.
    """

    def __init__(self, dataset: Dataset) -> None:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        self._numbers = defaultdict[str, int](count(1).__next__)  # All names are kept in lower case.
        self._known: Container[str] = self._numbers
        # These are the pull requests of each person who wrote something.
        self._pulls: dict[str, set[str]] = defaultdict(set)
        self._by_first_word: dict[str, set[str]] = defaultdict(set)
        self._decorators: set[str] = set()
        self._repos: set[str] = set()
        self._never_bare = set(ENGLISH_STOP_WORDS)
        for pr, field, text in self._all_texts(dataset):
            self._learn(pr, field, text)
        self._never_bare |= {repo.partition("/")[2] for repo in self._repos}
        self._ordinary = self._ordinary_words(dataset)
        # This numbers those who are only mentioned, and the addresses.
        for pr, field, text in self._all_texts(dataset):
            self.json(text, pr, field)
        self._known = set(self._numbers)  # A name that a reviewer brings later must not change how a row reads.

    @staticmethod
    def _all_texts(dataset: Dataset) -> Iterator[tuple[str, str, str]]:
        for rounds in dataset.pulls():  # Each round repeats most texts of those before it.
            texts = dict.fromkeys(each for row in rounds for each in _texts(row.model_dump(mode="json")))
            yield from ((rounds[0].pr, field, text) for field, text in texts)

    def _learn(self, pr: str, field: str, text: str) -> None:
        if field == "repo":
            self._repos.add(text.lower())
        elif field in _CODE:
            self._decorators.update(name.lower() for name in _DECORATOR.findall(text))
        else:
            for name, address in [(text, "")] if field in _PEOPLE else _TRAILER.findall(text):
                name = name.strip().lower()
                if not _NOBODY.fullmatch(name) and (first := _WORD.search(name)):
                    self._pulls[name].add(pr)
                    self._by_first_word[first[0]].add(name)
                    self._numbers.setdefault(address.lower() or name, self._numbers[name])

    def _ordinary_words(self, dataset: Dataset) -> set[str]:
        """Names such as `max`, which the code of other people's pull requests uses as words."""
        words, found = {name for name in self._pulls if name.isalpha()}, set[str]()
        for pr, field, text in self._all_texts(dataset):
            if field in _CODE:
                code = re.sub(rf"{_EMAIL}|{_MENTION}|{_PROFILE}", "", text).lower()
                found.update(name for name in words.intersection(_WORD.findall(code)) if pr not in self._pulls[name])
        return found

    def _pseudonym(self, name: str) -> str:
        return f"user-{self._numbers[name.lower()]}"

    def _mentioned(self, login: str, *, is_code: bool) -> str | None:
        name = login.lower()
        if name in self._decorators and name not in self._pulls:
            return None
        return self._pseudonym(name) if name in self._known or not is_code else None

    def record(self, record: R, pr: str) -> R:
        return record.model_validate(self.json(record.model_dump(mode="json", exclude_unset=True), pr))

    def json(self, value: Any, pr: str, field: str = "") -> Any:
        """`pr` is the pull request that it is about."""
        if isinstance(value, dict):
            is_person = field in _PEOPLE
            return {
                name: self.json(each, pr, field if is_person and name == "name" else name)
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [self.json(each, pr, field) for each in value]
        if not isinstance(value, str) or _KEPT.fullmatch(field):
            return value
        if field in _PEOPLE:
            return value if _NOBODY.fullmatch(value) else self._pseudonym(value.strip())
        if field in _CODE:
            return self._text(value, pr, is_code=True)
        return "".join(self._text(part, pr, is_code=bool(at % 2)) for at, part in enumerate(_QUOTED_CODE.split(value)))

    def _is_replaced_bare(self, name: str, pr: str, *, is_code: bool) -> bool:
        """A name that is one plain word could as well be a variable, or a word of the sentence."""
        if name in self._never_bare or len(name) < 3 - (not name.isascii()) or name.isdecimal():
            return False
        if not (name.isalpha() and name.isascii()):
            return True
        if is_code:
            return len(name) >= _LONG_NAME and name not in self._ordinary
        return pr in self._pulls[name] or name not in self._ordinary

    def _text(self, text: str, pr: str, *, is_code: bool) -> str:
        lowered = text.lower()
        present = self._by_first_word.keys() & _WORD.findall(lowered)
        names = [name for word in present for name in self._by_first_word[word] if name in lowered]
        bare = sorted((name for name in names if self._is_replaced_bare(name, pr, is_code=is_code)), key=len)
        found = [f"(?P<email>{_EMAIL})", _MENTION, _PROFILE]
        found += [rf"(?<![^\W_])(?P<bare>(?i:{'|'.join(map(re.escape, bare[::-1]))}))(?![^\W_])"] * bool(bare)

        def replaced(match: re.Match[str]) -> str:
            if address := match["email"]:
                return self._address(address, match["ending"], is_code=is_code)
            if login := match["mention"]:
                # An example is `@app.route`.
                has_attribute = re.match(r"\.[a-z_]|[(=]", text[match.end() : match.end() + 2])
                if has_attribute and login.lower() not in self._pulls:
                    return match[0]
                return f"@{self._mentioned(login, is_code=is_code) or login}"
            name = match["profile"] or match["bare"]
            repo = re.match(r"/[\w.-]*\w", text[match.end() : match.end() + 101])
            if repo and f"{name}{repo[0]}".lower().removesuffix(".git") in self._repos:
                return match[0]
            is_profile_page = match["lead"] == "github.com/" and not repo
            is_person = match.lastgroup == "bare" or is_profile_page or self._is_known(name)
            return (match["lead"] or "") + self._pseudonym(name) if is_person else match[0]

        return re.sub("|".join(found), replaced, text)

    def _is_known(self, name: str) -> bool:
        return name.lower() in self._known and name.lower() not in self._never_bare

    def _address(self, address: str, ending: str, *, is_code: bool) -> str:
        name = address.lower()
        if _NO_MAILBOX.fullmatch(name) or (is_code and not (_ENDING.fullmatch(ending.lower()) or name in self._known)):
            return address
        return f"{self._pseudonym(login[1] if (login := _NO_REPLY.fullmatch(name)) else name)}@example.invalid"
