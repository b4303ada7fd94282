import json

import pytest
from click.testing import CliRunner

from corecall import InputError
from corecall.cli import cli


def test_metadata_that_add_stores_filters_history_and_search(tmp_path):
    def run(*arguments):
        store = ["--db", str(tmp_path / "memory.db"), "--user", "ada"]
        return CliRunner().invoke(cli, [*arguments, *store], catch_exceptions=False).output

    run("add", "The parcel is late", "--metadata", "ticket=8", "--metadata", "channel=e-mail")
    run("add", "The parcel is wet", "--metadata", "ticket=9")
    for command in (["history"], ["search", "parcel"]):
        [found] = json.loads(run(*command, "--metadata", "ticket=8", "--json"))
        assert found["metadata"] == {"ticket": 8, "channel": "e-mail"}
    with pytest.raises(InputError, match="--sync cannot be used with"):
        run("add", "Hi", "--sync", "--metadata", "ticket=8")
