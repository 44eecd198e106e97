"""What `ppdm-client score` shows the data steward, and asks before anything leaves."""

from ppdm.client.cli.prompts import TerminalApprover
from ppdm.client.governance.held_back import lone_column_notice
from ppdm.client.submission import ScoringRequest
from ppdm.common.basics.names import quoted
from ppdm.common.basics.text import counted
from ppdm.terminal.running import say


class TerminalScoringApprover(TerminalApprover):
    def approve_scoring(self, request: ScoringRequest) -> None:
        holders, people = (
            ", ".join(request.label_holders),
            counted(request.people, "person", "people"),
        )
        asked = "" if request.asked is None else f" Another party lists {request.asked:,}."
        say(f"The batch {request.batch}, scored with the study {request.study}")
        for topic, words in (
            ("Purpose", request.purpose or "not stated"),
            ("Models", f"{', '.join(request.models) or 'none'}, to predict {request.label!r}"),
            ("Columns", f"{quoted(request.columns) or 'none of yours'}. No value leaves."),
            ("People", f"up to {people} to score, of your {request.listed:,}.{asked}"),
            ("Matching", "each party learns which of its people all the others hold"),
            ("Result", f"goes to {holders} alone, and says something about the columns used"),
        ):
            say(f"  {topic:<12}{words}")
        if request.lone_columns:
            self.warn(lone_column_notice(request.lone_columns))
        self.ask(f"Send keyed hashes of your IDs, and your masked part for up to {people}?")
