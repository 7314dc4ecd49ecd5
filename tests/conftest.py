import shutil

import pytest
from hypothesis import HealthCheck, settings

from testbed.servers import PostgreSQL
from testbed.site import Site

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "integration" or "postgresql" in item.fixturenames:
            item.add_marker("system")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def _trained_state(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("trained")).train().state


@pytest.fixture
def trained(site, _trained_state):
    """A site that has learned 40 spam and 40 ham."""
    shutil.copytree(_trained_state, site.state)
    return site


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.system)])
def new_site(request, tmp_path_factory):
    """Makes empty sites, on each engine in turn."""
    server = request.getfixturevalue("postgresql") if request.param == "postgresql" else None
    return lambda: Site(tmp_path_factory.mktemp("site"), server.new_database() if server else "")
