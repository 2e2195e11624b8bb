import numpy as np
import pytest
from PIL import Image, ImageOps

rasterio = pytest.importorskip("rasterio")

from minrisk.core.errors import InputError  # noqa: E402
from minrisk.files.images import open_image, read_image  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
COLOURS = np.random.default_rng(0).integers(1, 255, (40, 60, 4), np.uint8)
RGB = COLOURS[..., :3]


def write(path, values, driver="GTiff", **profile):
    height, width, count = values.shape
    with rasterio.open(path, "w", driver, width, height, count, dtype=values.dtype, **profile) as f:
        f.write(values.transpose(2, 0, 1))
    return path


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "gif"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_every_mode_reads_as_it_looks(tmp_path, mode, suffix):
    Image.fromarray(RGB).convert(mode).save(path := tmp_path / f"a.{suffix}")
    picture = read_image(path)
    with Image.open(path) as image:
        expected = np.atleast_3d(image.convert("L" if mode in "1L" else "RGB"))
    np.testing.assert_allclose(picture.values / picture.white, expected / 255)
    assert picture.valid.all()


@pytest.mark.parametrize("driver", ["PNG", "GTiff"])
def test_sixteen_bit_colour_keeps_every_bit(tmp_path, driver):
    values = RGB.astype(np.uint16) * 256 + 7
    picture = read_image(write(tmp_path / "a", values, driver))
    assert picture.white == 65535
    np.testing.assert_array_equal(picture.values, values)


@pytest.mark.parametrize("name", ["RGBA.png", "LA.png", "RGBA.tif"])
def test_alpha_is_a_mask_and_no_band(tmp_path, name):
    values = COLOURS.copy()
    values[..., 3] = 255 * (RGB[..., 0] > 50)
    Image.fromarray(values).convert(name[:-4]).save(tmp_path / name)
    picture = read_image(tmp_path / name)
    assert picture.values.shape[2] == len(name) - 5
    np.testing.assert_array_equal(picture.valid, RGB[..., 0] > 50)


def test_infrared_tagged_as_alpha_is_a_band(tmp_path):
    np.testing.assert_array_equal(read_image(write(tmp_path / "a.tif", COLOURS)).values, COLOURS)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(tmp_path, orientation, suffix):
    (exif := Image.Exif())[0x112] = orientation
    Image.fromarray(RGB).save(tmp_path / f"plain.{suffix}")
    Image.fromarray(RGB).save(tmp_path / f"turned.{suffix}", exif=exif)
    stored = Image.fromarray(read_image(tmp_path / f"plain.{suffix}").values)
    stored.getexif()[0x112] = orientation
    found = read_image(tmp_path / f"turned.{suffix}").values
    np.testing.assert_array_equal(found, ImageOps.exif_transpose(stored))


@pytest.mark.parametrize("nodata", [-9999, -3.4028234663852886e38, 0.1, np.nan])
def test_nodata_in_any_band_and_windows(tmp_path, nodata):
    values = COLOURS.astype(np.float32)
    values[3, 4, 2], values[5, 6, 0] = nodata, np.inf
    with open_image(write(tmp_path / "a.tif", values, nodata=nodata)) as image:
        window = image[2:10, 1:]
        assert image.preview(30).values.shape == (20, 30, 4)
    assert np.argwhere(~window.valid).tolist() == [[1, 3], [3, 5]]
    np.testing.assert_array_equal(window.values, values[2:10, 1:])


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", "gif", "webp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_truncated_image_is_refused(tmp_path, suffix, share):
    Image.fromarray(RGB).save(path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="damaged"):
        read_image(path)


def test_limits_and_absent_files(tmp_path):
    for side, limit in (20_000, "200,000,000"), (200_000, "10,000,000,000"):
        layout = {"dtype": "uint8", "tiled": True, "sparse_ok": True}
        rasterio.open(tmp_path / "a.tif", "w", "GTiff", side, side, 1, **layout).close()
        with pytest.raises(InputError, match=f"past the limit of {limit}"):
            read_image(tmp_path / "a.tif")
    with pytest.raises(InputError, match="No such file"):
        read_image(tmp_path / "absent.png")


def test_a_file_that_names_another_is_not_followed(tmp_path):
    write(tmp_path / "other.tif", RGB)
    (tmp_path / "a.tif").write_text(
        '<VRTDataset rasterXSize="60" rasterYSize="40"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>{tmp_path}/other.tif</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    with pytest.raises(InputError, match="not an image"):
        read_image(tmp_path / "a.tif")
