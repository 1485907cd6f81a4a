from tests.corpora.conftest import mine  # noqa: F401 (a fixture)
