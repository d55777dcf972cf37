"""Write results in machine-readable formats: JSON and JUnit XML."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ampverify.report.document import SCHEMA
from ampverify.stats.results import CheckResult, combine_verdicts

# An inconclusive check is an error, so that CI never shows it as a pass.
_JUNIT_TAGS = {"fail": "failure", "inconclusive": "error"}
# XML 1.0 forbids these, and a solver's captured output may hold them (terminal colours, for one).
_INVALID_XML_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _convert_to_json(value: Any) -> Any:
    """Return plain Python values. Infinity and NaN, which JSON lacks, become None."""
    if isinstance(value, float | np.floating):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.ndarray | np.generic):
        return _convert_to_json(value.tolist())
    if is_dataclass(value) and not isinstance(value, type):
        return _convert_to_json(asdict(value))
    if isinstance(value, dict):
        return {_convert_to_json(key): _convert_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json(item) for item in value]
    return value


def write_json(
    path: Path, results: Sequence[CheckResult], seed: int | None, **details: object
) -> None:
    """Write `results` and their combined verdict. `details` become top-level keys."""
    document = {"schema": SCHEMA, "verdict": combine_verdicts(results), "seed": seed, **details}
    document["results"] = list(results)
    path.write_text(json.dumps(_convert_to_json(document), indent=1) + "\n", encoding="utf-8")


def write_junit(path: Path, results: Sequence[CheckResult], suite_name: str) -> None:
    """Write one test case for each result."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=suite_name, tests=str(len(results)))
    for verdict, tag in _JUNIT_TAGS.items():
        suite.set(f"{tag}s", str(sum(result.verdict == verdict for result in results)))
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=result.id)
        if result.verdict == "pass":
            ElementTree.SubElement(case, "system-out").text = result.summary
        else:
            tag = _JUNIT_TAGS[result.verdict]
            ElementTree.SubElement(case, tag, message=result.summary).text = result.replay
    text = ElementTree.tostring(root, "unicode", xml_declaration=True)
    path.write_text(_INVALID_XML_CHARACTERS.sub("\ufffd", text), encoding="utf-8")
