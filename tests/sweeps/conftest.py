import pytest
from experiments import tiny


@pytest.fixture(autouse=True)
def scratch_folder_and_no_pictures(monkeypatch, tmp_path):
    tiny.skip_pictures(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEDDLER", str(tmp_path))
