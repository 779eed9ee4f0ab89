from pathlib import Path

import pytest

MODEL = "maintenance_model.csv"
LOG = "maintenance_log.csv --episode pump --pairs maintenance_pairs.csv --start good"
COMMANDS = {
    f"solve {MODEL}": "If the model is right",
    f"evaluate {MODEL} policy.csv": "A given policy, judged by a model",
    f"learn {LOG}": "Adopt this policy",
    f"certify {MODEL} --width 500": "A policy from a simulator",
    f"train {MODEL} --steps 100": "Nothing is guaranteed",
    f"compare {MODEL} {MODEL}": "Two models compared",
}


@pytest.fixture(autouse=True)
def policy(run):
    Path("policy.csv").write_text("state,action\ngood,run\nworn,run\npoor,run\nfailed,replace\n")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_is_written_beside_the_usual_output(run, command):
    result = run(f"{command} --discount 0.95 --report page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert (result.code, result.out) == (0, run(f"{command} --discount 0.95").out)
    assert COMMANDS[command] in page
    assert f"<h1>{command.split()[1]}" in page


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["absent/page.html", ".", "policy.csv"])
def test_a_bad_name_is_refused_before_anything_is_read(run, command, name):
    result = run(f"{command.replace('maintenance', 'missing')} --discount 0.95 --report {name}")
    assert (result.code, result.out) == (2, "")
    assert repr(name) in result.err
