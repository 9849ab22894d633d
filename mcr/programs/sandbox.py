"""Running untrusted code under bubblewrap or the user's container command."""

import logging
import math
import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from mcr.errors import McrError
from mcr.programs.event_loop import run_now
from mcr.programs.installations import python_folders
from mcr.programs.processes import CannotStart, run_process
from mcr.settings.commands import SandboxSettings

log = logging.getLogger(__name__)

NO_SUCH_PROGRAM = (126, 127)  # The shell exits with these when it cannot start a program.
_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store"
# The rest of /etc is left out, since it can hold credentials.
_ETC = (
    "alternatives ld.so.* passwd group nsswitch.conf hosts resolv.conf localtime os-release mime.types protocols "
    "services ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/ca-trust ca-certificates java* maven/m2.conf"
)
_NETWORK_FILES = "SSL_CERT_FILE REQUESTS_CA_BUNDLE PIP_CERT NODE_EXTRA_CA_CERTS PIP_FIND_LINKS"
_PROXIES = "HTTP_PROXY HTTPS_PROXY NO_PROXY"
_INDEXES = "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_NO_INDEX PIP_TRUSTED_HOST NPM_CONFIG_REGISTRY"
_SECONDS_TO_START = 1800  # A container's image may have to be downloaded.
_STARTED = "mcr: the sandbox has started\n"


class SandboxBroken(Exception):
    """The sandbox or the environment does not work, which says nothing about the code under test."""


@dataclass(frozen=True)
class SandboxJob:
    script: str  # This is run by sh, and {env} is the environment's folder.
    checkout: Path
    env: Path
    time_limit: float
    network: bool = False
    env_writable: bool = False
    env_placeholder: bool = True  # This is False where the braces in the script are all its own.
    image: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    mounts: Sequence[Path] = ()  # These are mounted read-only.


@dataclass(frozen=True)
class Ran:
    status: int | None  # This is None if it ran out of time.
    output: str
    seconds: float = 0

    def ending(self, time_limit_flag: str) -> str:
        return f"ran past {time_limit_flag}" if self.status is None else f"exited with status {self.status}"


def fill(template: str, **values: str) -> str:
    """Other braces, such as the shell's, stay as they are."""
    return re.sub(r"(?<!\$)\{(\w+)\}", lambda found: values.get(found[1], found[0]), template)


@dataclass(frozen=True)
class Sandbox:
    kind: Literal["bubblewrap", "container", "none"]
    memory_mib: int
    container: str = ""
    image: str = ""  # This is the image for a job that names none.
    mounts: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()  # These are hidden even where they lie in a folder that is shown.

    async def run(self, job: SandboxJob) -> Ran:
        job = self._with_network_settings(job) if job.network else job
        with TemporaryDirectory(prefix="mcr-sandbox-", ignore_cleanup_errors=True) as scratch:
            output_file = Path(scratch, "output")
            command = [*self._wrapper(job), "sh", "-c", self._script(job, scratch)]
            try:
                finished = await run_process(
                    command, cwd=job.checkout, env=self._variables(job), time_limit=job.time_limit, log=output_file
                )
            except CannotStart as error:
                raise SandboxBroken(str(error)) from None
            before, started, output = output_file.read_text("utf-8", "replace").partition(_STARTED)
        if not started:
            raise SandboxBroken(f"the sandbox did not start: {before.strip()[-500:] or 'it gave no reason'}")
        return Ran(finished.exit_status, output, finished.seconds)

    def _with_network_settings(self, job: SandboxJob) -> SandboxJob:
        """The variables and files that lead to a proxy or a package index. An address with a login is left out."""
        names = [spelled for name in f"{_PROXIES} {_INDEXES}".split() for spelled in (name, name.lower())]
        variables = {name: value for name in names if (value := os.environ.get(name)) and "@" not in value}
        mounts = []
        for name in _NETWORK_FILES.split():
            path = Path(os.environ.get(name, ""))
            if path.is_absolute() and path.exists() and path.resolve() not in (*self.hidden, Path("/")):
                variables[name] = str(path)
                mounts.append(path)
        return replace(job, variables=variables | dict(job.variables), mounts=[*mounts, *job.mounts])

    def _variables(self, job: SandboxJob) -> dict[str, str]:
        if self.kind == "container":
            # These reach the container's client alone; the container gets what the user's command passes on.
            client = ("PATH", "HOME", "XDG_RUNTIME_DIR", "DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST")
            return {name: os.environ[name] for name in client if name in os.environ} | dict(job.variables)
        return {"PATH": f"{sys.base_prefix}/bin:{os.environ.get('PATH', os.defpath)}", **job.variables}

    def _script(self, job: SandboxJob, scratch: str) -> str:
        places = (job.checkout, job.env, scratch) if self.kind == "none" else ("/checkout", "/env", "/tmp")
        checkout, env, home = (shlex.quote(str(place)) for place in places)
        script = f"sh -ec {shlex.quote(fill(job.script, env=env) if job.env_placeholder else job.script)}"
        if self.kind == "container":
            # Ending the client does not end the container.
            script = f"timeout -s KILL {math.ceil(job.time_limit) + 1} {script}"
        # The limit is on data and not on address space, most of which the JVM, V8 and .NET reserve and never use.
        return (
            f"ulimit -d {self.memory_mib * 1024} && ulimit -f {self.memory_mib * 2048} && cd {checkout} && "
            f'export PATH={env}/bin:"$PATH" HOME={home} TMPDIR={home} LANG=C.UTF-8 TZ=UTC PYTHONDONTWRITEBYTECODE=1 && '
            f"echo {_STARTED.strip()} && {script} </dev/null"
        )

    def _wrapper(self, job: SandboxJob) -> list[str]:
        if self.kind != "container":
            return self._bubblewrap(job) if self.kind == "bubblewrap" else []
        values = {
            "checkout": str(job.checkout),
            "env": str(job.env),
            "env_mode": "rw" if job.env_writable else "ro",
            "network": "bridge" if job.network else "none",
            "memory": f"{self.memory_mib}m",
            "image": job.image or self.image,
        }
        return [fill(word, **values) for word in shlex.split(self.container)]

    def _bubblewrap(self, job: SandboxJob) -> list[str]:
        system = [*map(Path, _SYSTEM.split()), *(path for name in _ETC.split() for path in Path("/etc").glob(name))]
        shown = [
            path
            for path in (*system, *python_folders(Path(sys.base_prefix)), *self.mounts, *job.mounts)
            if path.exists()
        ]
        # Nothing can be mounted on a link in a folder that is shown, so its target is shown in its place.
        shown += [path.resolve() for path in shown if path.is_symlink() and not set(shown).isdisjoint(path.parents)]
        covered = [
            path / secret.relative_to(path.resolve())
            for secret in self.hidden
            for path in shown
            if secret.exists() and path.resolve() in secret.parents
        ]
        binds = {path: ["--ro-bind", path, path] for path in shown}
        covers = {path: ["--tmpfs", path] if path.is_dir() else ["--ro-bind", os.devnull, path] for path in covered}
        layers = covers | binds
        for path in [path for path in binds if path != path.resolve() and path.resolve() in binds]:
            if next((folder for folder in path.parents if folder in layers), None) in binds:
                layers[path] = []
            elif path.is_file():
                # It stays a link, because a script looks for its other files beside its real place.
                layers[path] = ["--symlink", path.resolve(), path]
        size = self.memory_mib * 2**20
        arguments = [
            *("bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"),
            *(["--share-net"] if job.network else []),
            *("--proc", "/proc", "--dev", "/dev", "--size", size, "--tmpfs", "/dev/shm"),
            *("--size", size, "--tmpfs", "/tmp"),
            *(word for path in sorted(layers, key=lambda path: len(path.parts)) for word in layers[path]),
            *("--bind", job.checkout, "/checkout", "--bind" if job.env_writable else "--ro-bind", job.env, "/env"),
            *(word for path in ("/", "/dev", *covers.keys() - binds.keys()) for word in ("--remount-ro", path)),
        ]
        return [*map(str, arguments), "--"]


def choose_sandbox(settings: SandboxSettings, answers: Iterable[Path] = (), image: str = "") -> Sandbox:
    """Returns a sandbox that was seen to work, or none at all if the user allows that.

    It never shows the paths in `answers`.
    """
    answers = [path.resolve() for path in answers]
    sandbox = Sandbox(
        kind="container" if settings.sandbox_command else "bubblewrap",
        memory_mib=settings.sandbox_memory,
        container=_checked_container(settings.sandbox_command) if settings.sandbox_command else "",
        image=image,
        mounts=tuple(_checked_mount(path, answers) for path in settings.sandbox_mount),
        hidden=(Path.home().resolve(), Path.cwd().resolve(), *answers),
    )
    try:
        _try(sandbox)
    except SandboxBroken as error:
        if not settings.allow_unsandboxed:
            raise McrError(
                f"this runs other people's code, and no sandbox works here ({error}). Install bubblewrap, give "
                "--sandbox-command, or accept the risk with --allow-unsandboxed"
            ) from None
        log.warning("No sandbox works (%s), so untrusted code runs with your rights and your network.", error)
        return Sandbox("none", settings.sandbox_memory)
    return sandbox


def _try(sandbox: Sandbox) -> None:
    with TemporaryDirectory() as checkout, TemporaryDirectory() as env:
        ran = run_now(sandbox.run(SandboxJob("touch probe", Path(checkout), Path(env), _SECONDS_TO_START)))
        if not Path(checkout, "probe").exists():
            raise SandboxBroken(f"/checkout is not the checkout, or cannot be written to: {ran.output.strip()[-500:]}")


def _checked_container(command: str) -> str:
    try:
        shlex.split(command)
    except ValueError as error:
        raise McrError(f"--sandbox-command: {error}") from None
    if missing := [name for name in ("{checkout}", "{env}", "{network}") if name not in command]:
        raise McrError(f"--sandbox-command lacks {' and '.join(missing)}; see docs/sandbox.md")
    return command


def _checked_mount(given: str, answers: Sequence[Path]) -> Path:
    path = Path(os.path.normpath(Path(given).expanduser().absolute()))
    if not path.exists():
        raise McrError(f"--sandbox-mount {given}: no such file or folder")
    if path.resolve() in (Path("/"), Path.home().resolve(), *answers):
        raise McrError(f"--sandbox-mount {given} would show your keys or the answers; name a folder within it")
    return path
