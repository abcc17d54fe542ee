from pathlib import Path

from kernelkit.emulator import cache
from kernelkit.emulator.checks.monitor import shadow


def test_code_on_disk_is_named_after_every_file_that_goes_into_it(tmp_path, monkeypatch):
    """numba would keep the old code, were only another file than the function's own to change."""
    assert Path(shadow.__file__) in cache.SOURCES
    monkeypatch.setattr(cache, "SOURCES", [tmp_path / "shadow.py"])
    names = set()
    for text in ("old", "new", "old"):
        cache.SOURCES[0].write_text(text)
        names.add(cache.kept_on_disk(lambda: None).py_func.__qualname__)
    assert len(names) == 2
