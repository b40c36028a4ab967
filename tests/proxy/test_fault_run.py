import pytest

from benchmarks.fault_run import Plan, run


@pytest.mark.slow
async def test_a_short_fault_run(tmp_path):
    figures, problems = await run(tmp_path, Plan(calls=400, kills=2, callers=32))
    assert problems == []
    assert {"whole", "error", "left", "lost the proxy"} <= figures["clients saw"].keys()
    assert {"ok", "error", "interrupted"} <= figures["receipts"].keys()
