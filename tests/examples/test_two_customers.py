import pytest

from tests.fakes import ROOT, python


@pytest.mark.slow
def test_each_customer_gets_its_own_documents_and_history_and_no_other(tmp_path):
    run = python(ROOT / "examples" / "two_customers.py", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    _, acme, globex = run.stdout.split("--- The prompt for ")
    for shown, own, others in (
        (acme, ("90 days", "anvil"), ("45 days", "hammock")),
        (globex, ("45 days", "hammock"), ("90 days", "anvil")),
    ):
        assert all(text in shown for text in own) and not any(text in shown for text in others)
        assert shown.count(": 403") == 3
