"""Lets ``pytest -m cuda`` run on a GPU node that has none of the extras."""


def pytest_ignore_collect(collection_path, config):
    """Under ``-m cuda``, pass over the files and folders with no such test, whose imports might fail there."""
    files = collection_path.rglob("test_*.py") if collection_path.is_dir() else [collection_path]
    if config.option.markexpr == "cuda" and not any(b"@pytest.mark.cuda" in file.read_bytes() for file in files):
        return True
    return None
