from threading import Thread

from genesis_cluster.base.home import Home
from genesis_cluster.client.daemons import Daemon, Daemons
from tests.instance import write


def test_one_that_is_being_replaced_is_not_resumed_with_its_old_settings(tmp_path, monkeypatch):
    write(tmp_path, {"daemons/idle.py": "import time\ntime.sleep(600)\n"})
    daemons, stop = Daemons(Home(tmp_path)), Daemons(Home(tmp_path)).stop
    other_command = Thread(target=Daemons(Home(tmp_path)).resume)
    daemons.start("idle", Daemon(module="idle", arguments=["old"]))
    monkeypatch.setattr(
        daemons, "stop", lambda name: (stop(name), other_command.start(), other_command.join(0.3))
    )
    try:
        daemons.start("idle", Daemon(module="idle", arguments=["new"]))
        other_command.join()
        assert daemons.running("idle").arguments == ["new"]
    finally:
        stop("idle")
