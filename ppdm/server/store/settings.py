"""server.toml: the operator's settings."""

from __future__ import annotations

import json
from typing import Self

from pydantic import Field, field_validator, model_validator

from ppdm.common.basics.addresses import Host, Port, endpoint, is_loopback, split_endpoint
from ppdm.common.basics.frozen import Frozen


class ServerSettings(Frozen):
    host: Host = Field(description="The name or address that parties connect to.")
    port: Port = Field(description="The port that parties connect to.")
    enrol_port: Port = Field(description="The port that `ppdm-client join` connects to.")
    listen: str | None = Field(
        None, description="ADDRESS or ADDRESS:PORT to listen on.", examples=["0.0.0.0"]
    )
    enrol_listen: str | None = Field(
        None, description="The same for enrolment, if it differs.", examples=["0.0.0.0:7444"]
    )
    metrics_port: Port | None = Field(
        None, description="Serve Prometheus metrics on this port.", examples=[9464]
    )
    metrics_listen: Host | None = Field(
        None,
        description="Their address, if not 127.0.0.1. They have no TLS and no login.",
        examples=["0.0.0.0"],
    )
    mining_memory_gb: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="Fail a study that needs more. Default: 80% of the machine's or container's.",
        examples=[6],
    )
    retention_days: float | None = Field(
        None, ge=0, description="Purge each study this long after it ends.", examples=[30]
    )

    def listening_on(self) -> tuple[str, str]:
        """The endpoints of the aggregator and of enrolment."""
        own_address = "127.0.0.1" if self.host.lower() == "localhost" else self.host
        address, port = split_endpoint(
            self.listen or (own_address if is_loopback(self.host) else "::")
        )
        enrol_address, enrol_port = split_endpoint(self.enrol_listen or address)
        if enrol_port is None:
            enrol_port = self.enrol_port if port in (None, self.port) else (port or 0) + 1
        return endpoint(address, port or self.port), endpoint(enrol_address, enrol_port)

    def to_toml(self) -> str:
        lines = ["# Read when `ppdm-server run` starts."]
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if value is None and field.examples:
                setting = f"# {name} = {json.dumps(field.examples[0])}"
            else:
                setting = f"{name} = {json.dumps(value)}"
            lines += ["", f"# {field.description}", setting]
        return "\n".join(lines) + "\n"

    @field_validator("listen", "enrol_listen")
    @classmethod
    def _is_endpoint(cls, text: str | None) -> str | None:
        if text is not None:
            split_endpoint(text)
        return text

    @model_validator(mode="after")
    def _ports_differ(self) -> Self:
        if self.port and self.port == self.enrol_port:
            raise ValueError("enrolment needs a port of its own")
        return self
