"""The files that a user's program is made of. The sandbox shows these and no others, and their hash is its version.

A script's folder is never shown whole, since it often holds the workspace, saved pull requests or the later code. We
start from the files that the command names, and follow what each imports or mentions. A script can mention any path,
so a mention brings in only code, prompts and settings that lie near it.
"""

import hashlib
import os
import re
import shutil
import site
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from mcr.errors import McrError
from mcr.programs.installations import editable_roots, installation, mcr_folders
from mcr.programs.mentions import Mentions, in_python, in_text
from mcr.records.hashing import digest
from mcr.storage.masking import is_secret_name

MOST_FILES = 2000  # Bubblewrap takes 9,000 arguments, and each file needs three.
_CODE = re.compile(r"\.(py|so|sh|bash|[cm]?[jt]s|rb|pl|php|lua|jar|awk|jq|wasm)$", re.IGNORECASE)
_SETTINGS = re.compile(r"\.(toml|ya?ml|ini|cfg|conf|jsonc?|j2|jinja2?|tmpl|tpl)$", re.IGNORECASE)
_PROSE = re.compile(r"\.(txt|md|prompt|xml)$", re.IGNORECASE)
_PROMPT_NAME = re.compile(r"prompt|instruction|rule|guideline|template", re.IGNORECASE)
_SECRET_FILE = re.compile(r"secret|credential|password|(^|[\W_])(token|(api)?keys?|auth|env|id_\w+sa|pem)([\W_]|$)")
_OUTPUT_FILE = re.compile(r"(^|[\W_])(logs?|calls|out|output|cache)([\W_]|$)")
_ANSWERS = re.compile(rb'"(ground_truth|golden_comments|pr_title|diff_hunk|review_comments|review_threads)"\s*:')
# A new release of one of these programs does not count as an edit of the reviewer.
_EVERYDAY = re.compile(
    r"(python|pypy|node|java|ruby|perl|php|(ba|da|z)?sh|env|nice|timeout|git|cat|cp|echo|printf|test|true|false|sleep"
    r"|grep|sed|awk|xargs|find|jq|curl|uv|npx|pip|bwrap|docker|podman)[\d.]*"
)
_SYSTEM_PROGRAMS = (Path("/usr/bin"), Path("/usr/sbin"), Path("/bin"), Path("/sbin"))


@dataclass(frozen=True)
class Answers:
    """Where the answers are known to be."""

    folders: tuple[Path, ...] = ()  # The workspace is one of these.
    # This recognises a working copy of a repository that is under review.
    is_repository: Callable[[Path], bool] = lambda folder: False
    # This says whether a task changes the file, in which case a working copy may hold the fix.
    is_changed: Callable[[str], bool] = lambda path: False


@dataclass
class ProgramFiles:
    shown: set[Path] = field(default_factory=set)
    watched: set[Path] = field(default_factory=set)
    # These are named or mentioned, but they may hold answers or API keys.
    withheld: set[Path] = field(default_factory=set)
    covered: set[Path] = field(default_factory=set)  # These are answers inside a folder that is shown.

    @property
    def fingerprint(self) -> str:
        """It leaves out where the files are, so that it is the same in another checkout."""
        return digest(sorted({(path.name, file_hash(path)) for path in self.watched}))[:16]


def file_hash(path: Path) -> str:
    status = path.stat()
    if status.st_size < 2**20:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    return _large_file_hash(path, status.st_ctime_ns)


@cache
def _large_file_hash(path: Path, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class ProgramFinder:
    def __init__(self, answers: Answers, variables: Mapping[str, str]) -> None:
        self.files, self.answers, self._variables = ProgramFiles(), answers, variables
        self._home, self._near = Path.home().resolve(), [Path.cwd()]
        self._search_path = variables.get("PATH") or os.environ.get("PATH", os.defpath)
        self._roots = [Path(each).resolve() for each in variables.get("PYTHONPATH", "").split(os.pathsep) if each]
        self._site_packages: list[Path] = []
        self._unread: list[Path] = []
        self._seen: set[Path] = set()

    def add_command(self, command: str, named: Iterable[Path]) -> None:
        """`named` are the files among its words."""
        mentions = in_text(command)
        for word in sorted(mentions.programs):
            if program := shutil.which(word, path=self._search_path):
                self._add_program(Path(program).absolute(), is_named=True)
        for path in named:
            self.add_named(path)
        for name, value in self._variables.items():
            if os.path.isabs(value) and os.path.isfile(value) and not self._holds_answers(Path(value)):  # noqa: PTH113, PTH117
                self._add(Path(value), watch=not is_secret_name(name))
        self.add_mentions(Mentions(modules=mentions.modules), Path.cwd())

    def add_named(self, path: Path) -> None:
        real = path.resolve()
        if os.access(real, os.X_OK) or _CODE.search(real.name):
            self._near.append(real.parent)
            self._add_program(path, is_named=True)
        elif self._holds_answers(real) or _SECRET_FILE.search(real.name.lower()) or self._is_in_dot_folder(real):
            self.files.withheld.add(path)
        else:
            self._add(path, watch=_is_program_text(real) and not _OUTPUT_FILE.search(real.name.lower()))

    def add_used_file(self, path: Path) -> None:
        if os.path.isfile(path):  # noqa: PTH113 (pathlib raises for a name that is too long)
            self._add_mentioned(path)

    def add_mount(self, mount: Path) -> None:
        """The user shows it whole. What looks like answers in it is covered."""
        for path in _walk(mount) if mount.is_dir() else [mount]:
            if path.is_dir() or (path.suffix.lower() in (".json", ".jsonl") and _looks_like_answers(path)):
                self.files.covered.add(path)
            elif _is_part(path):
                self.files.watched.add(path)

    def add_import_roots(self, roots: Iterable[Path]) -> None:
        self._roots += roots

    def add_mentions(self, mentions: Mentions, folder: Path) -> None:
        self._follow(mentions, folder, "")
        while self._unread:
            file = self._unread.pop(0)
            with file.open("rb") as opened:
                text = opened.read(2**22).decode(errors="replace").removeprefix("\ufeff")
            if "\0" in text:
                continue
            first_line = text.partition("\n")[0] if text.startswith("#!") else ""
            for word in first_line[2:].split():
                if interpreter := shutil.which(word, path=self._search_path):
                    self._add_program(Path(interpreter), is_named=False)
            found = in_python(text) if file.suffix == ".py" or "python" in first_line else in_text(text)
            self._follow(
                Mentions(paths=found.paths) if _SETTINGS.search(file.name) else found, file.parent, file.suffix
            )
            if "node" in first_line or re.search(r"\.[cm]?[jt]s$", file.name):
                self._add_node_packages(file, found.paths)
        if len(self.files.shown) > MOST_FILES:
            raise McrError(f"the reviewer's program has over {MOST_FILES} files; install it in a virtual environment")

    def _follow(self, mentions: Mentions, folder: Path, suffix: str) -> None:
        bases = list(dict.fromkeys([folder, *self._near, folder.parent]))
        # A script may join a folder's name to a file's, or add the folder to `sys.path`.
        named = [
            base / word for base in bases for word in sorted(_names_in(base, mentions.paths)) if (base / word).is_dir()
        ]
        for word in sorted(mentions.programs):
            program = shutil.which(word, path=self._search_path)
            if program and ("/" not in word or Path(program).parent.name == "bin"):
                self._add_program(Path(program).absolute(), is_named=False)
        for module in sorted(mentions.modules):
            self._add_module(module, folder, [*self._near[1:], *self._roots], [*bases, *named])
        endings = {"", suffix, f"/index{suffix}"} if suffix != ".py" and _CODE.search(suffix) else {""}
        unfound = {word + ending for word in mentions.paths for ending in endings}
        for base in (*bases, *named):
            for name in sorted(_names_in(base, unfound)):
                if (base / name).is_file():
                    unfound.remove(name)
                    is_import = base == folder and name.startswith("./") and len(endings) > 1
                    self._add_mentioned(base / name, folder if is_import else None)
        for path in named:
            if _PROMPT_NAME.search(path.name) and self._is_near(path.resolve()):
                for file in _walk(path):
                    self._add_mentioned(file)

    def _add_module(self, module: str, folder: Path, roots: list[Path], guesses: list[Path]) -> None:
        parts = module.lstrip(".").split(".")
        if dots := len(module) - len(module.lstrip(".")):
            roots, guesses = [folder, *folder.parents][dots - 1 : dots], []
        elif parts[0] == "mcr":  # It is not watched, since an upgrade of mcr is no edit of the reviewer.
            self.files.shown.update(mcr_folders())
            return
        elif parts[0] in sys.stdlib_module_names:
            guesses = []
        if not parts[0].isidentifier():
            return
        editable = [root for each in self._site_packages for root in editable_roots(each)]
        for root in (*roots, *self._site_packages, *editable, *guesses):
            if (files := _module_files(root, parts, self._seen)) is None:
                continue
            if root in self._site_packages:
                self.files.watched.update(files)
            else:
                self._roots += [root] if root in editable and root not in self._roots else []
                for file in files:
                    self._add_mentioned(file, root if root in (*roots, *editable) else None)
            return

    def _add_node_packages(self, script: Path, words: Iterable[str]) -> None:
        for folder in script.parents:
            if (packages := folder / "node_modules").is_dir():
                self.files.shown.add(packages)
                self.files.watched.update(filter(os.path.isfile, (packages / word / "package.json" for word in words)))
            if (folder / "package.json").is_file():
                self.files.shown.add(folder / "package.json")
                return

    def _add_program(self, path: Path, *, is_named: bool) -> None:
        real = path.resolve()
        if path.parent.name == "shims" or (path.name == "mcr" and not is_named):  # A shim needs its version manager.
            return
        folders = [each for place in (path, real) for each in installation(place) if each.exists()]
        if path.parent in _SYSTEM_PROGRAMS and path.name.startswith("python"):
            folders += Path(site.getuserbase()).glob("lib/python*/site-packages")
        self.files.shown.update(folders)
        for folder in folders:
            found = [folder] if folder.name == "site-packages" else sorted(folder.glob("python*/site-packages"))
            self._site_packages += [each for each in map(Path.resolve, found) if each not in self._site_packages]
        if _EVERYDAY.fullmatch(path.name) and (folders or real.parent in _SYSTEM_PROGRAMS or not _is_script(real)):
            self.files.shown.update((path, real))
        elif is_named or path.parent not in _SYSTEM_PROGRAMS:
            if not folders and path.parent not in _SYSTEM_PROGRAMS and _is_script(real):
                self._near.append(real.parent)
            self._add(path, watch=True)

    def _add_mentioned(self, path: Path, root: Path | None = None) -> None:
        """`root` is a folder that the program imports from."""
        path, real = Path(os.path.normpath(path)), path.resolve()
        if real in self._seen or not real.is_file() or not _is_part(real):
            return
        is_code = bool(_CODE.search(real.name)) or _is_script(real)
        is_safe = is_code or not (_SECRET_FILE.search(real.name.lower()) or _looks_like_answers(real))
        is_imported = root is not None and is_code and real.is_relative_to(root.resolve())
        if (
            is_safe
            and not self._is_off_limits(real, is_code, is_imported)
            and (is_imported or self._is_near(real, is_code))
        ):
            self._add(path, watch=True)
        elif not real.is_relative_to("/usr"):  # The sandbox shows that anyway.
            self.files.withheld.add(path)

    def _is_near(self, real: Path, is_code: bool = False) -> bool:
        """Where the program shares its folder with much else, only code and what is named like a prompt count."""
        for folder in (*self._near, *self._roots):
            if real.is_relative_to(folder) and not self._is_shared(folder, real):
                return not any(part.startswith(".") for part in real.relative_to(folder).parts[:-1])
            is_close = real.is_relative_to(folder.parent) and not self._is_in_dot_folder(real)
            if is_close and (is_code or _PROMPT_NAME.search(str(real.relative_to(folder.parent)))):
                return True
        return False

    def _is_shared(self, folder: Path, real: Path) -> bool:
        holds_home = self._home.is_relative_to(folder) and real.is_relative_to(self._home)
        return holds_home or folder == Path(tempfile.gettempdir()) or self.answers.is_repository(folder)

    def _is_in_dot_folder(self, real: Path) -> bool:
        return real.is_relative_to(self._home) and str(real.relative_to(self._home)).startswith(".")

    def _is_off_limits(self, real: Path, is_code: bool, is_imported: bool) -> bool:
        """Only a program that is kept in the workspace or the reviewed repository gets its own files from there."""
        for folder in real.parents:
            if folder in self.answers.folders or (folder / "store.sqlite").exists():
                is_own = folder in self._near and real.parent == folder
                return not (is_own and (is_code or _PROMPT_NAME.search(real.name)))
            if self.answers.is_repository(folder):
                path = real.relative_to(folder).as_posix()
                is_beside = any(real.is_relative_to(each) and folder in each.parents for each in self._near[1:])
                is_own = is_imported or is_beside or real.suffix == ".sh" or bool(_PROMPT_NAME.search(path))
                return not is_own or self.answers.is_changed(path)
        return False

    def _holds_answers(self, path: Path) -> bool:
        """Checks a file that the user named. Settings may be kept at the top of the workspace."""
        real = path.resolve()
        is_inside = any(map(real.is_relative_to, self.answers.folders)) or ".git" in real.parts
        is_settings = real.parent in self.answers.folders and _is_program_text(real) and real.suffix != ".json"
        return _looks_like_answers(real) or (is_inside and not is_settings)

    def _add(self, path: Path, *, watch: bool) -> None:
        real = path.resolve()
        self.files.shown.update((path, real))
        if watch and real not in self._seen:
            self._seen.add(real)
            self.files.watched.add(real)
            if "node_modules" in real.parts:
                self._add_node_package(real)
            elif not _PROSE.search(real.name):
                self._unread.append(real)

    def _add_node_package(self, file: Path) -> None:
        """An installed package is shown whole, so there is no need to follow its files."""
        self.files.shown.update(installation(file))
        if package := next((each for each in file.parents if (each / "package.json").is_file()), None):
            self.files.watched.update(filter(_is_part, _walk(package)))
        if node := shutil.which("node", path=self._search_path):
            self._add_program(Path(node), is_named=False)


def _names_in(folder: Path, words: Iterable[str]) -> list[str]:
    """The words that are paths from this folder. A script has thousands, so most are ruled out by one listing."""
    try:
        starts = {"", ".", "..", *(path.name for path in folder.iterdir())}
    except OSError:
        return []
    return [word for word in words if word.partition("/")[0] in starts and os.path.exists(folder / word)]  # noqa: PTH110


def _module_files(root: Path, parts: list[str], seen: set[Path]) -> list[Path] | None:
    """A module's file, or all of its package, which may import its own parts by any means. None if it is not here."""
    for part in parts:
        if (root / part / "__init__.py").is_file():
            is_new = root / part not in seen
            seen.add(root / part)
            return [path for path in _walk(root / part) if path.is_file() and _is_part(path)] if is_new else []
        if files := [
            *filter(Path.is_file, [root / f"{part}.py"]),
            *(root.glob(f"{part}.*.so") if part.isidentifier() else ()),
        ]:
            return files
        if not (root := root / part).is_dir():
            break
    return None


def _walk(top: Path) -> Iterator[Path]:
    """Yields a folder's files. A workspace or a git history in it is given as one folder."""
    for folder, folders, names in os.walk(top):
        closed = [name for name in folders if name == ".git" or os.path.exists(f"{folder}/{name}/store.sqlite")]  # noqa: PTH110
        skipped = (*closed, "__pycache__", "node_modules", "site-packages")
        folders[:] = sorted(name for name in folders if name not in skipped)
        yield from filter(Path.exists, (Path(folder, name) for name in (*closed, *sorted(names))))


def _is_script(path: Path) -> bool:
    if not os.access(path, os.X_OK | os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _is_program_text(path: Path) -> bool:
    return any(pattern.search(path.name) for pattern in (_CODE, _SETTINGS, _PROSE))


def _is_part(path: Path) -> bool:
    """Could it be a part of a program? Data and logs are not."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    if _CODE.search(path.name) or (not path.suffix and os.access(path, os.X_OK)):
        return True
    return _is_program_text(path) and not _OUTPUT_FILE.search(path.name.lower())


def _looks_like_answers(path: Path) -> bool:
    """Is it a dataset's file or a saved pull request, wherever it was copied to?"""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        start = file.read(2**22).removeprefix(b"\xef\xbb\xbf").lstrip()
    return start.startswith((b"SQLite format", b"PAR1")) or (start[:1] in b"{[" and bool(_ANSWERS.search(start)))
