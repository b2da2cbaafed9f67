import pytest

from benchmarks import documents


@pytest.mark.slow
def test_each_goal_of_documents_gets_a_figure():
    # Measuring raises if a file is read twice or not at all, or if a search gives under five passages.
    verdicts = list(documents.measure(homes=5, count=2, real=None, semantic=False, extra={}, core=None))

    assert len([verdict for verdict in verdicts if verdict.goal and verdict.value > 0]) == 4
