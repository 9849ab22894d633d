"""A renamed or moved repository is the same repository."""

import pytest

from mcr.datasets.versions import open_dataset
from tests.any_answer import any_answer
from tests.builders import dataset_of, defect, row
from tests.living.conftest import marked_pull


def pulls(workspace):
    return sorted(open_dataset(workspace).manifest.pulls)


@pytest.mark.parametrize(
    ("new_name", "repo_id", "again"), [("aaa/store", None, 2), ("aaa/store", 7, 0), ("ACME/Shop", None, 0)]
)
def test_saved_files_under_a_new_name_keep_their_ids_and_labels(
    build, model_server, workspace, new_name, repo_id, again
):
    server = model_server(any_answer)
    build(marked_pull(1), marked_pull(2), by="openai/m", repo_id=repo_id)
    calls_for_one = server.count // 2
    later = [marked_pull(number) for number in (*range(1, again + 1), 3)]
    built = build(*later, folder="later", by="openai/m", as_repo=new_name, repo_id=repo_id)
    assert built["stages"]["crawl"]["renamed"] == {new_name: "acme/shop"}
    assert (built["changes"]["added"], built["changes"]["changed"]) == (["acme/shop#3"], [])
    assert server.count == 3 * calls_for_one
    build(marked_pull(4), folder="latest", by="openai/m", as_repo=new_name)
    assert pulls(workspace) == [f"acme/shop#{number}" for number in (1, 2, 3, 4)]


def test_other_repositories_stay_apart(build, workspace):
    build(marked_pull(1), repo_id=1)
    build(marked_pull(1, "acme/other"))
    assert pulls(workspace) == ["acme/other#1", "acme/shop#1"]


def test_a_crawl_finds_that_it_read_the_repository_from_saved_files_before(build, mcr, github, workspace):
    build(marked_pull(1))
    for number in (1, 2):
        github.add(marked_pull(number))
    github.rename("acme/shop", "aaa/store")
    for flags in (["--repo=aaa/store"], []):
        assert "acme/shop is now aaa/store" in mcr("build", *flags, "--annotator=offline").stdout
        assert pulls(workspace) == ["acme/shop#1", "acme/shop#2"]


def test_check_finds_a_pull_request_that_is_there_under_two_names(mcr, workspace):
    fields = {"head_sha": "a" * 40, "defects": [defect(1, "Pops an item", comment_ids=(5,))]}
    dataset_of(workspace, [row(**fields), row(repo="acme/store", task_id="acme__store-1_round1", **fields)])
    problems = mcr("check", "--json", status=1).json["problems"]
    [found] = [each["message"] for each in problems if each["kind"] == "duplicate-pull-request"]
    assert found.startswith("acme/store#1 is acme/shop#1 under another name")
