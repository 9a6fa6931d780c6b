from tests.support.crashes import crash_run


def test_crashes_lose_nothing_and_count_nothing_twice(broker, name):
    run = crash_run(broker, name, kills=4)

    assert sum(flows for flows, _, _ in run.disturbed.totals.values()) == run.records
    assert run.disturbed.totals == run.undisturbed.totals
    assert run.disturbed.alerts == run.undisturbed.alerts
    assert run.disturbed.incidents()
