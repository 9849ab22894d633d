"""Trying each thing that the settings need, so that a long run does not find out."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from pydantic import BaseModel

from mcr.display.summary import CHECK_FAILED, Summary, paragraphs, plain
from mcr.errors import McrError
from mcr.flows.pipelines.building import searches_github
from mcr.flows.pipelines.roles import RoleChoice, role_choices
from mcr.models.availability import listing_of
from mcr.models.caller import Caller
from mcr.models.cost.prices import cost_of
from mcr.models.models import Model, is_model
from mcr.models.questions import CallError, Question, Unusable
from mcr.models.session import Calls
from mcr.models.tokens import count_tokens
from mcr.records.base import Record
from mcr.records.reviews import Usage
from mcr.settings import Settings
from mcr.settings.parts import kind_of
from mcr.storage.masking import masked_command

# A probe gives what it found, or raises `McrError` with the remedy.
Probe = Callable[[], str]

_TINY_PROMPT = 'Reply with this JSON object and nothing else: {"ready": true}'
_SECONDS_FOR_THE_CALL = 60.0
_PRICED_TOKENS = 1000  # This is few enough to stay in a provider's lowest price band.


class Readiness(BaseModel):
    ready: bool


class Diagnosis(Record):
    name: str
    ok: bool
    detail: str


class DoctorSummary(Summary):
    checks: tuple[Diagnosis, ...]
    ok: bool

    @property
    def exit_status(self) -> int:
        return 0 if self.ok else CHECK_FAILED

    def markdown(self) -> str:
        lines = (f"- {'ok' if each.ok else 'FAILED'}: {plain(each.name)}: {plain(each.detail)}" for each in self.checks)
        failed = sum(not each.ok for each in self.checks)
        return paragraphs("\n".join(lines), f"{failed} to mend." if failed else "All that these settings need works.")


def doctor(settings: Settings) -> DoctorSummary:
    """Changes nothing in the workspace. A stored reply would hide a dead API key, so calls use an empty one."""
    with TemporaryDirectory() as empty:
        direct = settings.replace(
            dir=Path(empty),
            batch=False,
            dry_run=False,
            max_cost=None,
            time_limit=settings.time_limit or _SECONDS_FOR_THE_CALL,
        )
        checks = [_diagnose("workspace", partial(_workspace, settings.dir))]
        checks += _source_checks(settings)
        checks += _role_checks(settings, direct)
        checks += _tool_checks(settings)
    return DoctorSummary(checks=tuple(checks), ok=all(check.ok for check in checks))


def _diagnose(name: str, probe: Probe) -> Diagnosis:
    try:
        return Diagnosis(name=name, ok=True, detail=probe())
    except McrError as error:
        return Diagnosis(name=name, ok=False, detail=str(error))
    except OSError as error:
        return Diagnosis(name=name, ok=False, detail=f"{error.filename}: {error.strerror}")


def _workspace(folder: Path) -> str:
    try:
        TemporaryFile(dir=next(each for each in (folder, *folder.absolute().parents) if each.exists())).close()
    except OSError as error:
        raise McrError(f"cannot write to {folder} ({error.strerror}); choose another with --dir") from None
    return f"{folder} can be written to"


def _source_checks(settings: Settings) -> Iterator[Diagnosis]:
    from mcr.sources.repo_list import named_repositories

    if folder := settings.from_:
        from mcr.sources.saved.stage import saved_files

        yield _diagnose("saved pull requests", lambda: f"{len(saved_files(folder))} files in {folder}")
    elif settings.repo or settings.repo_file or (searches_github(settings) and not settings.reviewer):
        from mcr.sources.github.access import sign_in
        from mcr.sources.github.health import account_health, repository_health

        access = cache(lambda: sign_in(settings))
        yield (account := _diagnose("GitHub", lambda: account_health(access())))
        for name in named_repositories(settings) if account.ok else ():
            yield _diagnose(name, partial(repository_health, access(), name))


def _role_checks(settings: Settings, direct: Settings) -> Iterator[Diagnosis]:
    tried: dict[str, list[Diagnosis]] = {}
    for player in role_choices(settings):
        label = f"{player.role} {masked_command(player.spec)}"
        if not is_model(player.spec):
            yield _diagnose(label, partial(_built_in_or_program, settings, player))
            continue
        try:
            model = player.model(direct)
        except McrError as error:
            yield Diagnosis(name=label, ok=False, detail=str(error))
            continue
        if str(model) not in tried:
            tried[str(model)] = list(_model_checks(model, settings, direct))
        yield from (each.replace(name=f"{label}, {each.name}") for each in tried[str(model)])
    if tried:
        yield _diagnose("tokenizer", partial(_tokenizer, settings.tokenizer))


def _model_checks(model: Model, settings: Settings, direct: Settings) -> Iterator[Diagnosis]:
    if direct.calls_servers:
        with Calls(direct) as calls:  # Each model gets its own, since a refused API key stops all further calls.
            yield (offered := _diagnose("model", partial(_offered, model, calls)))
            if offered.ok:
                yield _diagnose("key and structured output", partial(_answers, model, calls))
    yield _diagnose("price", partial(_price, model, settings))


def _offered(model: Model, calls: Calls) -> str:
    listing = listing_of(model, calls)
    if not listing.exists:
        return f"{model.base_url} gave no list of models"
    return f"listed at {model.base_url}" + (f"; it will be shut down on {listing.shutdown}" if listing.shutdown else "")


def _answers(model: Model, calls: Calls) -> str:
    async def ask(prompt: str, caller: Caller) -> CallError | None:
        try:
            await caller.ask(model, Question("doctor", prompt, Readiness, retry_unusable=False))
        except CallError as error:
            return error
        return None

    [error] = calls.map(ask, [_TINY_PROMPT], label="doctor")
    if isinstance(error, Unusable):
        raise McrError(f"its reply did not fit the schema ({error}); try another response_format in mcr.toml")
    if error:
        raise McrError(f"{error}; check the server's address, and that it is running")
    return "one tiny call was answered in the schema"


def _price(model: Model, settings: Settings) -> str:
    read = cost_of(Usage(input_tokens=_PRICED_TOKENS), model, settings)
    written = cost_of(Usage(output_tokens=_PRICED_TOKENS), model, settings)
    if read is not None and written is not None:
        millions = 1e6 / _PRICED_TOKENS
        return f"${read * millions:.2f} for a million tokens in, ${written * millions:.2f} out"
    remedy = f'put it under [prices."{model.spec}"] in mcr.toml'
    if settings.max_cost is not None:
        raise McrError(f"not known, and --max-cost needs it; {remedy}")
    return f"not known, so costs will not be shown; to see them, {remedy}"


def _tokenizer(name: str) -> str:
    count_tokens(_TINY_PROMPT, name)
    return f"{name} is ready"


def _built_in_or_program(settings: Settings, player: RoleChoice) -> str:
    from mcr.building.annotation.annotators import AnnotatorSettings, choose_annotator
    from mcr.datasets.versions import dataset_names
    from mcr.evaluation.judges.choice import JudgingSettings, choose_judges
    from mcr.evaluation.reviewers import build_reviewer, can_build
    from mcr.evaluation.reviewers.protocol import ReviewerSettings
    from mcr.evaluation.runs.results import Results

    results = Results.open(settings) if dataset_names(settings.workspace) and player.role != "annotator" else None
    if player.role == "annotator":
        choose_annotator(AnnotatorSettings.of(settings))
    elif player.role == "judge":
        choose_judges(JudgingSettings.of(settings).replace(judge=(player.spec,)), results.judges() if results else ())
    elif player.role == "reviewer" and results:
        build_reviewer(player.spec, ReviewerSettings.of(settings), results.dataset)
    elif player.role == "reviewer":
        if not can_build(player.spec, ReviewerSettings.of(settings)):
            raise McrError("no such reviewer; give PROVIDER/NAME, command:CMD or a name from mcr.toml")
        return "needs no key from mcr; it can be tried further once there is a dataset"
    return "needs no key from mcr"


def _tool_checks(settings: Settings) -> Iterator[Diagnosis]:
    """With no role named, both tools are tried."""
    kinds = {kind_of(player.spec) for player in role_choices(settings)}
    runs_programs = not kinds or bool(kinds & {"command", "python"}) or settings.oracle == "tests"
    if runs_programs or settings.clone or settings.local_repo or settings.context or settings.drop_blamed:
        yield _diagnose("git", _git)
    if runs_programs:
        yield _diagnose("sandbox", partial(_sandbox, settings))


def _git() -> str:
    from mcr.programs.git import git

    return git(Path.cwd(), "version").strip()


def _sandbox(settings: Settings) -> str:
    from mcr.programs.sandbox import choose_sandbox

    kind = choose_sandbox(settings).kind
    return "none works, which --allow-unsandboxed accepts" if kind == "none" else f"{kind} works"
