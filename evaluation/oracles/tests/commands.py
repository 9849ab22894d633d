"""How a repository is set up and tested, and which of its files decide that."""

import re
import sys
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from mcr.changes.languages import LANGUAGES
from mcr.evaluation.oracles.tests.settings import TestsSettings
from mcr.records.base import Record
from mcr.records.tasks import Task
from mcr.settings.oracles import EnvironmentCommands

_PYTHON_SETUP = r"""python3 -m venv {env}
if [ -f requirements.txt ]; then {env}/bin/pip install -q -r requirements.txt; fi
if [ -f setup.py ] || grep -qsE '^\[(project|build-system)\]' pyproject.toml; then {env}/bin/pip install -q -e .; fi
{env}/bin/pip install -q 'pytest>=8'
{env}/bin/python -I -m pytest --version"""
# This reads none of the repository's configuration and plugins, so no revision can steer pytest through them.
_PYTEST = (
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -I -m pytest -q --tb=short -c /dev/null --rootdir=. --noconftest "
    '-p no:cacheprovider -o "pythonpath=$PWD $PWD/src" --junitxml={report} {test}'
)
_PYTEST_NOTES = (
    "Write a self-contained pytest file. The project and its runtime dependencies can be imported. "
    "No conftest.py and no pytest plugin is loaded."
)
_DEPENDENCY_FILES = (
    "pyproject.toml setup.py setup.cfg *requirements*.txt requirements/* Pipfile *.lock package.json package-lock.json "
    "pnpm-lock.yaml pom.xml *.gradle *.gradle.kts *.csproj *.props go.mod go.sum Cargo.toml Gemfile "
    "*.gemspec composer.json Package.swift Package.resolved *.sbt"
)
_LOADED_BY_PYTHON = "sitecustomize* usercustomize* *.pth *.pyc pytest pytest.py _pytest pluggy *.dist-info *.egg-info"
_RUNNER_FILES = (
    "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py setup.cfg setup.py pyproject.toml "
    "package.json .npmrc jest.config.* jest.setup.* vitest.* vite.config.* .mocharc* babel.config.* .babelrc* "
    "tsconfig*.json pom.xml .mvn mvnw *.gradle *.gradle.kts gradle gradlew gradle.properties junit-platform.properties "
    "*.csproj *.sln *.props *.targets *.runsettings Makefile GNUmakefile makefile CMakeLists.txt Cargo.toml .cargo "
    "go.mod go.work build.rs .rspec Rakefile spec_helper.rb test_helper.rb phpunit.xml* composer.json Package.swift "
    "*.sbt"
)


def _matches(path: str, patterns: tuple[str, ...]) -> bool:
    """A pattern names a whole path, or a file or folder at any depth."""
    file = PurePosixPath(path)
    names = (path, *file.parts, *map(str, file.parents[:-1]))
    return any(fnmatchcase(name, pattern.rstrip("/")) for pattern in patterns for name in names)


class Commands(Record):
    """A repository's table of mcr.toml, with the defaults filled in."""

    given: EnvironmentCommands
    setup: str
    test: str  # This and the next field are empty where there is no default.
    test_file: str

    @property
    def notes(self) -> str:
        return self.given.notes if self.given.test else f"{_PYTEST_NOTES} {self.given.notes}".strip()

    def is_dependency_file(self, path: str) -> bool:
        return _matches(path, (*_DEPENDENCY_FILES.split(), *self.given.dependency_files))

    def protects(self, path: str, *, is_new: bool) -> bool:
        """Whether changing this file could change how a test is run, rather than what it tests."""
        patterns = (*_LOADED_BY_PYTHON.split(), *self.given.protected)
        if self.given.test:
            named = re.findall(r"[\w./-]+", f"{self.given.build or ''} {self.given.test}")
            scripts = {word.removeprefix("./") for word in named if re.search(r"\.sh$|test[^/]*\.\w+$", word)}
            patterns += (*_RUNNER_FILES.split(), *scripts)
        module = re.fullmatch(r"(?:src/)?(\w+)(?:/__init__)?\.py", path)
        return _matches(path, patterns) or bool(is_new and module and module[1] in sys.stdlib_module_names)


def commands_for(task: Task, settings: TestsSettings) -> Commands:
    tables = {repo.lower(): table for repo, table in settings.environments.items()}
    given = tables.get((task.repo or "").lower()) or tables.get("*") or EnvironmentCommands()
    language = LANGUAGES.get(task.first_language or task.language)  # A correction must not outdate stored tests.
    usual_file = language.test_file if language else ""
    test = given.test or (_PYTEST if usual_file.endswith(".py") else "")
    setup = given.setup if given.setup is not None else _PYTHON_SETUP if "pytest" in test else ""
    return Commands(given=given, setup=setup, test=test, test_file=given.test_file or usual_file)
