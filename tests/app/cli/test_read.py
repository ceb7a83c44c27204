import json
from types import SimpleNamespace

import pytest

import mnist_core


def test_reading_continues_after_a_missing_file(run_cli):
    status, stdout, stderr = run_cli("read seven.png absent.png blank.png")
    assert (status, stdout) == (1, "seven.png: 7\nblank.png: (blank)\n")
    assert "absent.png" in stderr and stderr.count("\n") == 1


def test_wildcards_are_expanded_in_sorted_order(run_cli):
    status, stdout, _ = run_cli("read --json *.png")
    assert (status, [json.loads(line)["text"] for line in stdout.splitlines()]) == (0, ["", "7"])


@pytest.mark.parametrize(("doubt", "expected_suffix"), [("", ""), ("Unread ink.", " Unread ink.")])
def test_an_uncertain_multiline_reading_prints_one_line(run_cli, monkeypatch, doubt, expected_suffix):
    reading = SimpleNamespace(text="12\n34", sure=False, doubt=doubt, digits=())
    monkeypatch.setattr(mnist_core, "read_image", lambda model, path: reading)
    assert run_cli("read page.png")[1] == f"page.png: 12 / 34 (not sure){expected_suffix}\n"
    assert json.loads(run_cli("read --json page.png")[1])["doubt"] == doubt
