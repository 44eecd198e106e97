import json
from pathlib import Path

from ppdm.common.model.metrics import Report
from ppdm.common.model.results import Results
from ppdm.report.folder import write_results

STORED = Path(__file__).parents[1] / "formats" / "2" / "report.json"


def test_tables_and_ratios_from_before_the_noise_read_as_they_did(tmp_path):
    table = {"columns": ["a.x", "b.y"], "levels": [["u"], ["v", "w"]], "counts": [[15, None]]}
    ratio = {"party": "a", "column": "x", "level": "u", "reference": "t", "odds_ratio": 2.0}
    keys = {
        "tables": [table | {"hidden_under": 10}],
        "odds_ratios": [ratio | {"odds_ratio_ci": [1.5, 2.7]}],
        "odds_model": {"outcome": "ill", "people": 300, "order": 2},
    }
    report = Report.model_validate(json.loads(STORED.read_text()) | keys)
    write_results(tmp_path, Results(report=report, trees={}, costs={}))
    rows = (tmp_path / "table-1.csv").read_text().splitlines()
    assert rows[:2] == ["a.x by b.y,v,w,Total shown", "u,15,hidden,15"]
    page = (tmp_path / "report.html").read_text()
    assert "rounded to 5" in page and "1.50 to 2.70" in page and "include the noise" not in page
