from pathlib import Path

import pytest

from mcr.errors import McrError
from mcr.settings import Settings
from mcr.settings.loading import load_settings


def test_flags_win_over_variables_which_win_over_the_file(monkeypatch):
    Path("mcr.toml").write_text("max_lines = 1\nseed = 1\nlimit = 1\n")
    monkeypatch.setenv("MCR_SEED", "2")
    monkeypatch.setenv("MCR_LIMIT", "2")
    settings = load_settings(limit=3)
    assert (settings.max_lines, settings.seed, settings.limit) == (1, 2, 3)


def test_the_workspace_can_hold_its_own_file():
    Path("work").mkdir()
    Path("mcr.toml").write_text('dir = "work"\nseed = 1\nlimit = 1\n')
    Path("work/mcr.toml").write_text("seed = 2\n")
    assert (load_settings().seed, load_settings().limit) == (2, 1)


def test_a_file_as_people_type_it():
    Path("mcr.toml").write_bytes(b'\xef\xbb\xbfMax-Lines = 9\r\n\r\nlanguage = "Python., C#"\r\nvote = "Drop_Task"\r\n')
    settings = load_settings()
    assert (settings.max_lines, settings.language, settings.vote) == (9, ("py", "csharp"), "drop-task")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 1\nmax_line = 3", r"mcr.toml:2: unknown setting 'max_line'; did you mean 'max_lines'"),
        ("\n\nmax_lines = -1", r"mcr.toml:3: max_lines: .*greater than 0"),
        ("seed = 1\nseed 2", r"mcr.toml:2: Expected '='"),
        ("[roles.judge]\n\nbase_ur = 'x'", r"mcr.toml:3: roles.judge: .*did you mean 'base_url'"),
        ("[schedules]\npyton = '0 3 * * *'", r"mcr.toml:\d: .*did you mean 'Python'"),
        ("max_lines = 1\nmax-lines = 2", r"mcr.toml:\d: .*twice"),
        ("seed = " + "[" * 5000, r"mcr.toml:1: nested too deeply"),
    ],
)
def test_a_broken_file_names_its_line_and_cause(text, message):
    Path("mcr.toml").write_text(text)
    with pytest.raises(McrError, match=message):
        load_settings()


def test_no_two_sections_declare_one_name():
    names = [name for section in Settings.__bases__ for name in section.__annotations__]
    assert len(names) == len(set(names))


def test_a_tilde_is_the_home_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("work").mkdir()
    Path("mcr.toml").write_text('dir = "~/work"\n')
    Path("work/mcr.toml").write_text("seed = 2\n")
    assert (load_settings().dir, load_settings().seed) == (tmp_path / "work", 2)


def test_a_misspelt_variable_gets_a_suggestion(mcr, monkeypatch):
    monkeypatch.setenv("MCR_MAX_LINE", "3")
    assert mcr("filter", "--json", status=2).json["error"].endswith("did you mean 'MCR_MAX_LINES'?")


def test_a_language_can_be_typed_in_fullwidth_letters():
    assert load_settings(language=["\uff30\uff59thon", "\uff23\uff03"]).language == ("py", "csharp")
