import pytest

from mcr.evaluation.checkouts.context import code_context
from mcr.evaluation.checkouts.source import CodeSource
from mcr.models.tokens import count_tokens
from mcr.programs.git import git
from mcr.records.tasks import CodeDiff
from tests.builders import dataset_of, row
from tests.commands.repositories import commit, make_history


def test_changed_files_come_first_then_callers_and_nothing_later(history):
    text = code_context(CodeSource({"": history.path}), history.task, 10_000, "bytes")
    assert text.index("5     items.pop()") < text.index("22 print(total([1, 2]))")
    assert "FUTURE" not in text and "UNRELATED" not in text
    assert code_context(CodeSource(), history.task, 10_000, "bytes") == ""


@pytest.mark.parametrize("budget", [-5, 0, 20, 45, 60, 75])
def test_the_budget_holds(history, budget):
    text = code_context(CodeSource({"": history.path}), history.task, budget, "bytes")
    assert count_tokens(text, "bytes") <= max(budget, 0)


@pytest.mark.parametrize(
    ("suffix", "definition"),
    [
        (".java", "public static List<Price> priceOf(Item item) {"),
        (".cs", "internal async Task<int> priceOf<T>(T item)\n{"),
        (".ts", "export const priceOf = async (item: Item): Promise<number> => {"),
        (".js", "class Shop {\n priceOf(item) {"),
        (".go", "func (s *Shop) priceOf(item Item) int {"),
        (".dart", "Future<int> priceOf(Item item) async {"),
        (".zig", "pub fn priceOf(item: Item) u32 {"),
    ],
)
def test_callers_are_found_and_a_long_file_is_cut_to_its_change(tmp_path, suffix, definition):
    git(tmp_path, "init", "--quiet")
    text = "// far away\n" * 500 + definition + "\n    if (item) {\n        return 1;\n    }\n}\n"
    base = commit(tmp_path, "Base", {f"a{suffix}": text, f"b{suffix}": "priceOf(hat);\n"})
    head = commit(tmp_path, "Head", {f"a{suffix}": text.replace("return 1", "return 2")})
    task = row(base_sha=base, head_sha=head, cumulative_diff=git(tmp_path, "diff", base, head)).task()
    shown = code_context(CodeSource({"": tmp_path}), task, 600, "bytes")
    assert "return 2" in shown and "priceOf(hat)" in shown and "\n1 // far away" not in shown


@pytest.mark.parametrize("setting", ["color.grep always", "grep.column true", "submodule.recurse true"])
def test_a_repositorys_config_does_not_change_the_context(tmp_path, setting):
    history = make_history(tmp_path / "origin")
    expected = code_context(CodeSource({"": history.path}), history.task, 10_000, "bytes")
    git(history.path, "config", *setting.split())
    assert code_context(CodeSource({"": history.path / "shop"}), history.task, 10_000, "bytes") == expected


def test_a_model_is_not_asked_about_a_task_with_no_diff_until_its_commits_give_one(
    history, workspace, mcr, model_server
):
    server = model_server(lambda body: {"defects": []})
    dataset_of(workspace, [history.row.replace(cumulative_diff=None, code_diff=CodeDiff(commits=(), diff=""))])
    assert "--clone" in mcr("review", "--model", "openai/m", status=3).stdout and not server.count
    mcr("review", "--model", "openai/m", "--context", "--local-repo", history.path)
    [prompt] = server.prompts
    assert "items.pop()" in prompt and "FUTURE" not in prompt
