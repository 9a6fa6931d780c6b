import pytest

from tests.support.deployment import Result, detected, differences, messages_of, simulate, write_lines


def pytest_assertrepr_compare(op, left, right):
    if op == "==" and isinstance(left, Result | dict) and type(left) is type(right):
        return ["the results differ", *differences(left, right)[:6]]
    return None


@pytest.fixture(scope="session")
def hour():
    """An hour of traffic with two attacks, as native messages."""
    return messages_of(simulate())


@pytest.fixture(scope="session")
def hour_detected(hour, tmp_path_factory):
    result = detected(write_lines(tmp_path_factory.mktemp("hour") / "flows.ndjson", hour))
    assert len(result.incidents()) >= 2
    return result
