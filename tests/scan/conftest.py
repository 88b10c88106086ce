import contextlib

import pytest

from cfglint.scan.scanner import Scanner
from cfglint.system import store, workers


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A new cache's folder of entries."""
    monkeypatch.setenv("CFGLINT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / store.ENTRIES


@pytest.fixture
def settled(monkeypatch):
    """Files count as old enough to cache."""
    monkeypatch.setattr(store, "SETTLING_NS", -(10**9))


@pytest.fixture
def scan(cache, monkeypatch):
    """`scan()` is a new scanner on the same cache, as the next run would have. With several jobs it forks at once."""
    monkeypatch.setattr(workers, "WORTH_FORKING_SECONDS", 0)
    with contextlib.ExitStack() as scanners:
        yield lambda jobs=1, **options: scanners.enter_context(
            contextlib.closing(Scanner(store.Store(), jobs, **options))
        )
