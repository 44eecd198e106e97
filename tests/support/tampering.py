"""An aggregator that asks for something other than it should."""

from dataclasses import replace


def tamper(monkeypatch, step, change):
    """`step` is a module of server/steps, and `change` turns a round's queries into others."""
    honest = step.HANDLER.request

    def request(study, party):
        round = honest(study, party)
        return round.model_copy(update={"queries": tuple(change(list(round.queries)))})

    monkeypatch.setattr(step, "HANDLER", replace(step.HANDLER, request=request))
