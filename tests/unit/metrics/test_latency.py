from halfpint.metrics.latency import Stopwatch, is_busy, time_in_rounds


def test_systems_take_turns_and_each_sentence_is_timed_once():
    calls = []
    stopwatches = [
        Stopwatch(lambda lines, name=name: calls.append((name, *lines)), ["x", "y"], [], ["a", "b"])
        for name in "AB"
    ]
    timings = time_in_rounds(stopwatches, rounds=3)
    assert "".join(call[0] for call in calls if len(call) == 3) == "ABBAAB"
    assert sorted(call for call in calls if len(call) == 2) == [(s, x) for s in "AB" for x in "ab"]
    assert [timing["rounds"] for timing in timings] == [3, 3]


def test_waiting_for_a_core_or_rounds_that_disagree_mean_a_busy_machine():
    assert not is_busy([1, 1.05, 1], cpu_seconds=3)
    assert is_busy([1, 1, 1], cpu_seconds=1.5)
    assert is_busy([1, 1.4, 1], cpu_seconds=None)
    assert not is_busy([0.001, 0.002, 0.001], cpu_seconds=0.004)
