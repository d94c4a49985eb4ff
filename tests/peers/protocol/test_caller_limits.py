from genesis_cluster.peers.protocol import caller_limits
from genesis_cluster.peers.protocol.caller_limits import CallerLimits


def visit(entrance, host, now=0):
    if entered := entrance.enter(host, now):
        entrance.leave(host)
    return entered


def test_a_host_that_stalls_its_handshakes_shuts_out_only_itself():
    entrance = CallerLimits()
    assert sum(entrance.enter("slow", 0) for _ in range(500)) == caller_limits.MOST_WAITING_FROM_ONE
    assert entrance.enter("other", 0)
    assert not entrance.enter("slow", caller_limits.WINDOW_SECONDS)
    entrance.leave("slow")
    assert entrance.enter("slow", caller_limits.WINDOW_SECONDS)


def test_only_so_many_handshakes_wait_at_once():
    entrance = CallerLimits()
    assert sum(entrance.enter(f"host {number}", 0) for number in range(500)) == caller_limits.MOST_WAITING
    entrance.leave("host 0")
    assert entrance.enter("late", 0)


def test_a_host_that_calls_too_often_waits_for_the_next_window_and_uses_up_no_other_turns():
    entrance = CallerLimits()
    calls = 2 * caller_limits.MOST_IN_WINDOW
    assert sum(visit(entrance, "eager") for _ in range(calls)) == caller_limits.MOST_IN_WINDOW_FROM_ONE
    assert visit(entrance, "other")
    assert visit(entrance, "eager", caller_limits.WINDOW_SECONDS)


def test_many_hosts_together_are_limited_too():
    entrance = CallerLimits()
    assert sum(visit(entrance, f"host {number}") for number in range(3000)) == caller_limits.MOST_IN_WINDOW
    assert visit(entrance, "late", caller_limits.WINDOW_SECONDS)
