import pytest
from experiments import tiny


@pytest.fixture(autouse=True)
def quick_runs_in_a_scratch_folder(monkeypatch, tmp_path):
    """Pictures take longer than a tiny run does; the tests of the command line draw them."""
    tiny.skip_pictures(monkeypatch)
    tiny.forget_plugins_afterwards(monkeypatch)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"
