"""Show what each study has cost, and the most that any one person has spent."""

from __future__ import annotations

import json
from pathlib import Path

from ppdm.client.governance.policy_files import load_policy
from ppdm.client.governance.spending import costs_in, most_spent
from ppdm.common.model.options import PartyOptions
from ppdm.secure.accounting import DELTA, epsilon_of
from ppdm.terminal.running import say


def show_budget(home: Path, *, as_json: bool) -> None:
    costs, limit = costs_in(home), load_policy(home).tightened(PartyOptions()).max_total_epsilon
    rho = most_spent([(cost.workspace, cost.rho) for cost in costs])
    if as_json:
        studies = [
            {
                "study": cost.study,
                "epsilon": None if cost.is_before_budgets else round(epsilon_of(cost.rho), 6),
                "rho": None if cost.is_before_budgets else cost.rho,
                "reserved_epsilon": round(epsilon_of(cost.held), 6)
                if cost.held > cost.rho
                else None,
                "before_budgets": cost.is_before_budgets,
            }
            for cost in costs
        ]
        spent = {"spent_epsilon": round(epsilon_of(rho), 6), "spent_rho": rho, "delta": DELTA}
        say(json.dumps({**spent, "max_total_epsilon": limit, "studies": studies}, indent=2))
        return
    for cost in costs:
        words = f"epsilon {epsilon_of(cost.rho):.3g}"
        if cost.is_before_budgets:
            words = "from before budgets. Its counts had no noise, so no epsilon covers them"
        elif cost.held > cost.rho:
            words += f" so far, of {epsilon_of(cost.held):.3g}"
        say(f"{cost.study}: {words}")
    say(
        f"The most that anyone has spent is epsilon {epsilon_of(rho):.3g}, and the limit is "
        f"{limit:g}. Costs add up more slowly than their epsilons: two studies at 4 make 5.9."
    )
