"""Show the site policy: the limits in force, and the file that sets each."""

import json
from pathlib import Path

from ppdm.client.governance.exclusion import opt_outs
from ppdm.client.governance.policy import DEFAULT_MAX_SCORINGS, in_toml
from ppdm.client.governance.policy_files import FILE, machine_files, read_files, strictest
from ppdm.common.basics.text import counted
from ppdm.terminal.running import say


def show_policy(home: Path, *, as_json: bool) -> None:
    files = read_files(home)
    policy, sources = strictest(files)
    opted_out = len(opt_outs(policy))
    if as_json:
        limits = {
            key: {"value": getattr(policy, key), "files": list(map(str, paths))}
            for key, paths in sources.items()
        }
        shown = {"files": list(map(str, files)), "limits": limits, "opted_out": opted_out}
        say(json.dumps(shown, indent=2))
        return
    if not sources:
        places = " or ".join(map(str, [home / FILE, *machine_files()]))
        say(f"No site policy sets a limit. It would be in {places}.")
    for key, paths in sources.items():
        say(f"{key} = {in_toml(getattr(policy, key))}\n    from {' and '.join(map(str, paths))}")
    if "max_scorings_per_person" not in sources:
        say(f"max_scorings_per_person = {DEFAULT_MAX_SCORINGS}\n    by default, for other parties")
    if policy.exclude_ids:
        say(f"\n{counted(opted_out, 'ID')} opted out.")
