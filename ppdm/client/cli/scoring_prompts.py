"""What `ppdm-client score` shows the data steward, and asks before anything leaves."""

from ppdm.client.cli.prompts import TerminalApprover
from ppdm.client.submission import ScoringRequest
from ppdm.common.basics.names import quoted
from ppdm.common.basics.text import counted
from ppdm.terminal.running import say


class TerminalScoringApprover(TerminalApprover):
    _has_shown_terms = False

    def approve_scoring(self, request: ScoringRequest) -> None:
        if not self._has_shown_terms:
            self._has_shown_terms = True
            say(f"The batch {request.batch}, scored with the study {request.study}")
            for topic, words in _terms(request):
                say(f"  {topic:<12}{words}")
        if request.people is None:
            ids = counted(request.listed, "ID")
            self.ask(f"Send keyed hashes of {ids}, to find the people that all hold?")
        else:
            people = counted(request.people, "person", "people")
            say(f"  {'People':<12}{people} to score")
            self.ask(f"Send your masked part of the predictions for {people}?")


def _terms(request: ScoringRequest) -> list[tuple[str, str]]:
    holders = ", ".join(request.label_holders)
    return [
        ("Purpose", request.purpose or "not stated"),
        ("Models", f"{', '.join(request.models)}, to predict {request.label!r}"),
        ("Columns", f"{quoted(request.columns) or 'none of yours'}. No value leaves."),
        ("Result", f"goes to {holders} alone, and says something about the columns used"),
    ]
