import pytest

from sgtgeo.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command line in the test's own folder; returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, arguments)))
        return exit.value.code, *capsys.readouterr()

    return command
