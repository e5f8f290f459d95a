import os

import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.environ.get("DIMWISE_PORT") == "windows":
        pytest.skip("Wine does not pass this on")
