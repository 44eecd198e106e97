import json
import threading

import pytest

from ppdm.client.serve_config import ServeConfig
from ppdm.client.serving import Service
from ppdm.common.basics.errors import LoginRefused


def test_a_refused_login_stops_the_service(federation, postgres, tmp_path, monkeypatch):
    monkeypatch.setattr("ppdm.server.rpc.service._LONGEST_WAIT_SECONDS", 0.2)
    federation.open()
    config = federation.studies.named("study").config
    terms = config.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
    (path := tmp_path / "serve.toml").write_text(
        f'source = "{postgres.url("wrong")}"\n[options]\ntable = "people"\n'
        + "max-joint-risk = 1\n[studies.study]\n"
        + "".join(f"{key} = {json.dumps(value)}\n" for key, value in terms.items())
    )
    service = Service(federation.homes["insurer"].path, ServeConfig.read(path))
    (patience := threading.Timer(60, (stop := threading.Event()).set)).start()
    try:
        with pytest.raises(LoginRefused, match="authentication failed"):
            service.run(stop)
    finally:
        patience.cancel()
