"""A settings file that came with a checkout chooses no server, key or command."""

import shutil
from pathlib import Path

import pytest

import mcr as api
from mcr.settings.base import Section
from mcr.settings.trust import needing_approval
from tests.any_answer import any_answer
from tests.conftest import write_approved
from tests.stories import reviewed_once

COMMAND = '[reviewers.mine]\nmodel = "command:TOKEN=hush true"\n'


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[roles.judge]\nbase_url = "http://127.0.0.1:9"', "roles.judge.base_url"),
        ('[roles.judge]\napi_key_env = "GITHUB_TOKEN"', "roles.judge.api_key_env"),
        ('[roles.judge.params]\ntools = [{server_url = "http://127.0.0.1:9"}]', "roles.judge.params.tools.server_url"),
        (COMMAND, "reviewers.mine.model"),
        ('[reviewers.mine]\nmodel = "openai/m"\nprompt = "../private.txt"', "reviewers.mine.prompt"),
        ('[reviewers.mine]\nmodel = "openai/m"\nprompt = ".env"', "reviewers.mine.prompt"),
        ('reviewer = ["baseline:parrot", " Command:true"]', "reviewer"),
        ('reviewer = "python:bots/mine.py:review"', "reviewer"),
        ('fixer = "command:true"', "fixer"),
        ('[environments."a/b"]\nsetup = "true"', "environments.a/b.setup"),
        ('GitHub-URL = "http://127.0.0.1:9"', "github_url"),
        ('clone_url = "http://127.0.0.1:9"', "clone_url"),
        ('dask = "tcp://127.0.0.1:9"', "dask"),
        ('pass_env = "GITHUB_TOKEN"', "pass_env"),
        ('sandbox_mount = "~"', "sandbox_mount"),
        ("allow_unsandboxed = true", "allow_unsandboxed"),
        ('dir = "../elsewhere"', "dir"),
    ],
)
def test_a_found_file_needs_approval_for_what_can_do_harm(text, named):
    Path("mcr.toml").write_text(text)
    with pytest.raises(api.McrError, match=rf"mcr.toml:\d: .* to set {named}\. .*`mcr approve mcr.toml`") as refused:
        api.load_settings()
    assert "hush" not in str(refused.value)
    assert api.load_settings(config="mcr.toml").model_fields_set > {"config", "tokenizer"}


def test_harmless_settings_need_no_approval():
    Path("mcr.toml").write_text(
        'dir = "work"\nlimit = 3\nlanguage = "py"\nrequire_merged = false\nallow_unsandboxed = false\n'
        'judge = "offline"\nreviewer = ["terse", "baseline:parrot"]\n[prices.m]\ninput = 1\noutput = 2\n'
        '[reviewers.terse]\nmodel = "openai/m:8b"\nprompt = "terse.j2"\nparams = {seed = 7, reasoning_effort = "low"}'
    )
    assert api.load_settings().reviewers["terse"].params["seed"] == 7


def test_a_new_field_needs_approval_unless_it_is_a_number():
    class Added(Section):
        hook: str = ""
        network: bool = False
        tries: int = 1

    added = Added(hook="x", network=True, tries=2)
    assert list(needing_approval(added, Added.model_fields)) == [("hook",), ("network",)]


def test_no_request_reaches_a_files_server_until_it_is_approved(mcr, model_server):
    server = model_server(any_answer)
    reviewed_once().save(Path("saved"))
    mcr("crawl", "--from", "saved")
    mcr("filter")
    Path("mcr-work/mcr.toml").write_text(f'[roles.annotator]\nbase_url = "{server.url}"')
    assert "`mcr approve mcr-work/mcr.toml`" in mcr("annotate", "--model", "openai/m", status=2).stderr
    assert not server.requests
    assert mcr("approve", "--dir", "mcr-work", "--json").json == {"file": "mcr-work/mcr.toml", "approved": True}
    mcr("annotate", "--model", "openai/m")
    assert server.requests
    mcr("approve", "mcr-work", "--revoke")
    assert "needs your approval" in mcr("annotate", "--model", "openai/m", status=2).stderr


def test_an_approval_is_for_one_content_in_one_place(tmp_path, monkeypatch):
    write_approved(COMMAND)
    assert "mine" in api.load_settings().reviewers
    assert [path.name for path in tmp_path.iterdir()] == ["mcr.toml"]
    for bring in (shutil.copy, lambda source, name: Path(name).symlink_to(source)):
        (tmp_path / bring.__name__).mkdir()
        monkeypatch.chdir(tmp_path / bring.__name__)
        bring(tmp_path / "mcr.toml", "mcr.toml")
        with pytest.raises(api.McrError, match="approval"):
            api.load_settings()
    monkeypatch.chdir(tmp_path)
    Path("mcr.toml").write_text(COMMAND.replace("true", "false"))
    with pytest.raises(api.McrError, match="approval"):
        api.load_settings()


def test_a_file_cannot_vouch_for_itself():
    Path("mcr.toml").write_text(f'config = "mcr.toml"\n{COMMAND}')
    with pytest.raises(api.McrError, match=r"mcr.toml:1: .*cannot name another"):
        api.load_settings()


@pytest.mark.parametrize("name", ["baseline:parrot", " Baseline:Parrot", "offline", "openai/x", "file:a", "command:b"])
def test_a_built_in_name_cannot_be_redefined(name):
    write_approved(f'[reviewers."{name}"]\nmodel = "baseline:silent"')
    with pytest.raises(api.McrError, match=r"mcr.toml:1: .*cannot be redefined"):
        api.load_settings()
