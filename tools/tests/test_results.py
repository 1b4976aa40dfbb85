# SPDX-License-Identifier: Apache-2.0
import pytest

from tools.results import Results, gtest_failures

PASS = "[ RUN      ] A.Passes\nno newline[       OK ] A.Passes (3 ms)\n"
FAIL = (
    "[ RUN      ] Tiers/A.Fails/0\n"
    '[  FAILED  ] Tiers/A.Fails/0, where GetParam() = "bpf" (0 ms)\n'
    "[  FAILED  ] 1 test, listed below:\n"
    '[  FAILED  ] Tiers/A.Fails/0, where GetParam() = "bpf"\n'
)
SKIP = "[ RUN      ] A.Skips\n[  SKIPPED ] A.Skips (0 ms)\n[  SKIPPED ] A.Skips\n"


@pytest.mark.parametrize(
    ("output", "status", "passed", "failures"),
    [
        (PASS, 0, 1, []),
        (PASS + FAIL, 1, 1, ["run: Tiers/A.Fails/0"]),
        (PASS + SKIP, 0, 1, ["run: A.Skips was skipped"]),
        ("[ RUN      ] A.Exits\n" + PASS, 0, 1, ["run: A.Exits did not finish"]),
        (PASS, 139, 1, ["run: exit status 139"]),
        ("[  PASSED  ] 0 tests.\n", 0, 0, ["run: no test ran"]),
    ],
)
def test_gtest_output(output, status, passed, failures):
    results = Results()
    results.add_gtest("run", output, status)
    assert results == Results(passed, failures)


def test_junit_report_and_summary(capsys):
    results = Results()
    cases = '<testcase classname="m" name="a"/><testcase classname="m" name="b"><error/></testcase>'
    results.add_junit("pytest", f"<testsuite>{cases}</testsuite>", 1)
    assert results.finish() == 1
    assert capsys.readouterr().out == "FAILED pytest: m.b\n1 passed, 1 failed\n"


def test_only_what_did_not_pass_is_shown():
    crash = "[ RUN      ] A.Crashes\nSegmentation fault\n"
    output = PASS + FAIL + "[----------] 2 tests from A\n\n" + crash + PASS + SKIP
    assert gtest_failures(output) == FAIL + crash + SKIP
