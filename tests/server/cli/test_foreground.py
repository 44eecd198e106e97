import json
import signal
from concurrent.futures import ThreadPoolExecutor

from tests.support.commands import finish, running_server
from tests.support.federation import eventually
from tests.support.people import PARTIES


def test_sigterm_while_mining_stops_cleanly_and_the_study_goes_on_later(federation):
    federation.open(classifiers=("cart", "random-forest"))
    federation.advance_to("releasing")
    federation.stop()
    with running_server(federation.home.path) as server, ThreadPoolExecutor(3) as pool:
        parties = [pool.submit(federation.submit, party) for party in PARTIES]
        eventually(lambda: federation.studies.named("study").phase == "mining")
        server.send_signal(signal.SIGTERM)
        events = [json.loads(line)["event"] for line in finish(server).stderr.splitlines()]
        federation.start()
        reports = [party.result() for party in parties]
    assert "stopped" in events
    assert "bug" not in events
    assert reports[0]["models"]["random-forest"]["on_released"]["accuracy"] > 0.6
