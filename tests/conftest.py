import pytest

from tests.support.repo import Repo, tools_folder


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    return tools_folder(tmp_path_factory.mktemp("tools") / "bin")


@pytest.fixture
def repo(tmp_path, tools):
    """An empty git repository with an emptied environment, a throw-away HOME and a private tmux socket folder."""
    repo = Repo(tmp_path, tools)
    yield repo
    repo.close()
