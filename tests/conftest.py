import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.kafka import broker, name  # noqa: F401

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data, beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the folder of outside data, ../shared, is absent")
    return SHARED


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would every process that the tests stop with it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
