import ast

import pytest

from ampverify.claims import CLAIMS
from zoo.fault_runner import LIBRARY_DIRECTORY, apply_fault
from zoo.planted_faults import FAULTS


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.description)
def test_apply_fault_every_fault_changes_current_source(fault):
    source = (LIBRARY_DIRECTORY / fault.path).read_text(encoding="utf-8")
    assert ast.dump(ast.parse(apply_fault(fault))) != ast.dump(ast.parse(source))
    assert fault.claim_id in CLAIMS


def test_faults_are_distinct_and_cover_each_numerical_package():
    assert len({fault.description for fault in FAULTS}) == len(FAULTS) >= 30
    packages = {fault.path.split("/")[0] for fault in FAULTS}
    assert packages == {"ensembles", "functions", "tensors", "bcp", "amp", "exact"}
