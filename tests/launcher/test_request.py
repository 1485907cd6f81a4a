import pytest

from pyrfn.launcher.request import parse


@pytest.mark.parametrize("limits", ["-tc 2 --max-jobs-run 10", "--max-jobs-run 10 -tc 2"])
def test_of_two_limits_the_smaller_wins(limits):
    assert parse([*limits.split(), "a.log", "true"], "").options == {"--max-jobs-run": "2"}
