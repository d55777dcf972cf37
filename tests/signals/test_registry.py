"""Every form of signal gives the right values or a one-line error."""

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.io import savemat

from ampverify import InputError
from ampverify.signals import resolve_signal

VECTOR = np.linspace(-1, 2, 40)
GREY = np.linspace(0, 255, 16 * 24).round().reshape(16, 24)
WRITERS = {
    "x.npy": np.save,
    "x.npz": lambda path, array: np.savez(path, samples=array),
    "named.npz": lambda path, array: np.savez(path, y=[1], signal=array),
    "x.mat": lambda path, array: savemat(path, {"samples": array}),
    "x.csv": lambda path, array: np.savetxt(path, array, delimiter=",", encoding="utf-8-sig"),
}


def sample_signal(signal, shape, dtype=float):
    return resolve_signal(signal).sample(shape, np.random.default_rng(0), dtype)


@pytest.mark.parametrize("array", [VECTOR, GREY], ids=["vector", "matrix"])
@pytest.mark.parametrize("name", WRITERS)
def test_resolve_signal_array_file_returns_its_values(tmp_path, name, array):
    WRITERS[name](tmp_path / name, array)
    np.testing.assert_array_equal(sample_signal(tmp_path / name, array.shape), array)


@pytest.mark.parametrize("signal", [VECTOR, list(VECTOR), VECTOR[:, None], lambda n, rng: VECTOR])
def test_resolve_signal_array_or_sampler_returns_its_values(signal):
    np.testing.assert_array_equal(sample_signal(signal, (40,)), VECTOR)


def test_resolve_signal_complex_file_needs_complex_problem(tmp_path):
    np.save(path := tmp_path / "x.npy", VECTOR * (1 + 2j))
    np.testing.assert_array_equal(sample_signal(path, (40,), complex), VECTOR * (1 + 2j))
    with pytest.raises(InputError, match="is complex"):
        sample_signal(path, (40,))


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("u1", 255), ("u2", 65535), ("i4", 2**31 - 1), ("i4", 255), ("f4", 1), ("f4", 255)],
)
def test_resolve_signal_tiff_of_any_depth_has_white_one(tmp_path, dtype, white):
    pixels = GREY / 255 * white
    pixels = pixels if dtype == "f4" else pixels.round()
    Image.fromarray(pixels.astype(dtype)).save(path := tmp_path / "x.tif")
    np.testing.assert_allclose(sample_signal(path, GREY.shape), GREY / 255, atol=1e-6)


@pytest.mark.parametrize("name", ["x.png", "x.tif"])
def test_resolve_signal_exif_orientation_rotates_image(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # display after a clockwise quarter turn
    Image.fromarray(GREY.astype("u1")).save(tmp_path / name, exif=exif)
    np.testing.assert_allclose(sample_signal(tmp_path / name, (24, 16)), np.rot90(GREY, -1) / 255)


@pytest.mark.parametrize("name", [*WRITERS, "x.png"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 damaged", b"0,5\n" * 20])
def test_resolve_signal_damaged_file_raises_one_line(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=rf"\Asignal=.*{name}.*\Z"):
        resolve_signal(tmp_path / name)


def test_resolve_signal_npz_named_npy_names_the_cause(tmp_path):
    np.savez(tmp_path / "x.npz", VECTOR)
    with pytest.raises(InputError, match=r"must end in \.npz"):
        resolve_signal((tmp_path / "x.npz").rename(tmp_path / "x.npy"))


@pytest.mark.parametrize("signal", ["sprase", 3, {}, [[1], [1, 2]], ["a"] * 20, np.zeros(20)])
def test_resolve_signal_invalid_value_raises(signal):
    with pytest.raises(InputError, match="signal="):
        resolve_signal(signal)


def test_resolve_signal_csv_error_cell_raises(tmp_path):
    np.savetxt(path := tmp_path / "x.csv", VECTOR)
    np.testing.assert_array_equal(sample_signal(path, (40,)), VECTOR)
    path.write_text(path.read_text() + "#DIV/0!\n")
    with pytest.raises(InputError, match="#DIV/0!"):
        resolve_signal(path)
