import pytest
from hypothesis import HealthCheck, settings

from tests.support.repo import Repo, tools_folder

# Both go by the clock, so a busy machine would fail a sound property.
settings.register_profile("untimed", settings.default, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    return tools_folder(tmp_path_factory.mktemp("tools") / "bin")


@pytest.fixture
def repo(tmp_path, tools):
    """An empty git repository with an emptied environment, a throw-away HOME and a private tmux socket folder."""
    repo = Repo(tmp_path, tools)
    yield repo
    repo.close()
