import numpy as np
import pytest

from ampverify.worker.result_conversion import ResultTypeError, convert_result


def test_convert_result_generator_that_reuses_its_array_keeps_each_step():
    def generate():
        x = np.zeros(1)
        for _ in range(3):
            x += 1
            yield x

    assert convert_result(generate(), float)["result"].tolist() == [[1], [2], [3]]


@pytest.mark.parametrize(("shape", "keys"), [((3, 4), {"result", "second"}), (4, {"result"})])
def test_convert_result_pair_is_split_only_if_both_are_histories(shape, keys):
    assert convert_result((np.ones(shape), np.ones(shape)), float).keys() == keys


@pytest.mark.parametrize("result", [None, "text", [1j], [[1], [1, 2]], (np.eye(2), {})])
def test_convert_result_not_real_array_raises(result):
    with pytest.raises(ResultTypeError):
        convert_result(result, float)
