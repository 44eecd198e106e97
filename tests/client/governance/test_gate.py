import ast
from pathlib import Path

import ppdm


def test_no_code_but_the_gate_uploads():
    """Only `Connection.upload` makes the upload call, and only the gate calls that."""
    root = Path(ppdm.__file__).parent
    users = {"upload": set(), "Upload": set()}
    for path in root.rglob("*.py"):
        if path.parts[len(root.parts)] == "server" or "v1" in path.parts:
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            name = getattr(node, "attr", None) or getattr(node, "value", None)
            is_of_step = isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith(
                "step"
            )
            if isinstance(name, str) and name in users and not is_of_step:
                users[name].add(path.relative_to(root).as_posix())

    assert users == {
        "upload": {"client/governance/gate.py"},
        "Upload": {"client/transport/connection.py"},
    }
