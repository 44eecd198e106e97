import subprocess
import sys

import pytest

from ppdm.common.basics.errors import InputError
from ppdm.terminal.flags import PartyFlags, ReaderFlags
from tests.support.commands import run


def test_flags_win_over_the_config_file_but_never_undo_a_drop(tmp_path):
    config = tmp_path / "party.toml"
    config.write_text(
        '\ufeffid = "nhs"\ndrop = "name"\nmax-risk = 0.1\nshare_units = true\ndelimiter = ";"\n'
        'shared-secret = "secret.txt"\n[set]\nstrength = 1\ndistribution = "uniform"\n'
    )
    flags = PartyFlags(config=config, drop=["phone"], max_risk=0.05, settings=["strength=2"])
    options = flags.options(ReaderFlags(header_row=0))
    assert (options.id, options.drop, options.max_risk) == ("nhs", ("name", "phone"), 0.05)
    assert options.settings == {"strength": "2", "distribution": "uniform"}
    assert (options.reader.delimiter, options.reader.header_row) == (";", 0)
    assert options.share_units
    assert options.shared_secret == tmp_path / "secret.txt"
    assert PartyFlags(config=config, method="mondrian").options(ReaderFlags()).settings == {}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_risc = 0.1", "max_risk"),
        ("max_risk = 20", "max_risk"),
        ("id = ", "not valid TOML"),
        ('set = "k"', "KEY=VALUE"),
    ],
)
def test_a_wrong_config_file_is_explained(tmp_path, text, words):
    (tmp_path / "party.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        PartyFlags(config=tmp_path / "party.toml").options(ReaderFlags())


def test_help_loads_no_heavy_library():
    code = (
        "import sys, ppdm.cli.main, ppdm.client.cli.main, ppdm.server.cli.main; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "pandas", "pydantic", "grpc", "pyarrow"} & set(loaded.stdout.split())


def test_an_error_is_one_plain_message_with_its_exit_status(tmp_path):
    failed = run("ppdm-server", "status", "--home", tmp_path / "\x1b[31m", status=2)
    assert failed.stderr.startswith("Error: ")
    assert "\x1b" not in failed.stderr
    assert "has not joined" in run("ppdm-client", "status", "--home", tmp_path, status=4).stderr
