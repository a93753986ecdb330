from tests.support.claude import server  # noqa: F401
