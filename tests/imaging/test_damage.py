"""What is refused, and the flaws that are not reason enough."""

import struct
import subprocess
import sys
import zlib

import pytest
import pyvips
from PIL import ExifTags, Image

from hayrick.errors import Invalid, TooLarge
from hayrick.imaging.pool import Decoders
from tests.support import pictures
from tests.support.pictures import UPRIGHT, corner_colours, encode

PHOTO = pictures.photograph(320, 240)
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
KINDS = {
    "JPEG": lambda: encode(PHOTO, "JPEG"),
    "progressive JPEG": lambda: encode(PHOTO, "JPEG", progressive=True),
    "JPEG with restarts": lambda: encode(PHOTO, "JPEG", restart_marker_rows=1),
    "PNG": lambda: encode(PHOTO, "PNG"),
    "interlaced PNG": lambda: pyvips.Image.new_from_buffer(encode(PHOTO, "PNG"), "").pngsave_buffer(interlace=True),
    "WebP": lambda: encode(PHOTO, "WEBP"),
    "GIF": lambda: encode(PHOTO, "GIF"),
    "TIFF": lambda: encode(PHOTO, "TIFF"),
    "compressed TIFF": lambda: encode(PHOTO, "TIFF", compression="tiff_lzw"),
    "HEIC": lambda: encode(PHOTO, "HEIF", enc_params={"preset": "ultrafast"}),
    "AVIF": lambda: encode(PHOTO, "AVIF", speed=10),
}


def refusal(decoders: Decoders, data: bytes, edge: int = 100) -> Invalid:
    with pytest.raises(Invalid) as caught:
        decoders.render(data, [edge])
    return caught.value


def png_chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def jpeg_claiming(width: int, height: int, **options: bool) -> bytes:
    data = encode(Image.new("RGB", (77, 99)), "JPEG", **options)
    return data.replace(struct.pack(">HH", 99, 77), struct.pack(">HH", height, width), 1)


@pytest.mark.parametrize(
    "data",
    [
        b"hello",
        SVG,
        b"%PDF-1.7\n",
        b"2 2\n1 2\n3 4\n",
        b"\xff",
        b"RIFF\0\0\0\0WAVE",
        b"\0\0\0\x14ftypisom\0\0\0\0mp41heic",
    ],
)
def test_what_is_not_an_image_is_told_the_formats(decoders: Decoders, data: bytes) -> None:
    error = refusal(decoders, data)
    assert error.code == "NotAnImage"
    assert "JPEG, PNG, WebP, GIF, TIFF, HEIC or AVIF" in str(error)


def test_an_empty_file_is_called_empty(decoders: Decoders) -> None:
    error = refusal(decoders, b"")
    assert error.code == "NotAnImage"
    assert "empty" in str(error)


def test_a_signature_opens_no_other_loader(decoders: Decoders) -> None:
    for signature in (b"GIF89a", b"\xff\xd8\xff", b"II*\0", b"\0\0\0\x10ftypheic\0\0\0\0"):
        assert refusal(decoders, signature + SVG).code in ("BrokenImage", "ImageTooLarge")


def test_other_loaders_are_blocked_as_well() -> None:
    script = f"import pyvips, hayrick.imaging.loading as l; l.configure(); pyvips.Image.svgload_buffer({SVG})"
    assert "blocked" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_image_is_refused(decoders: Decoders, kind: str) -> None:
    data = KINDS[kind]()
    for length in (40, len(data) // 10, len(data) // 2, len(data) * 97 // 100):
        for edge in (16, 1000):
            error = refusal(decoders, data[:length], edge)
            assert (error.code, "truncated" in str(error)) == ("BrokenImage", True), length
    assert decoders.render(data, [16]).width == 320


def test_a_progressive_jpeg_cut_between_scans_is_refused(decoders: Decoders) -> None:
    data = KINDS["progressive JPEG"]()
    assert refusal(decoders, data[: data.rindex(b"\xff\xc4")]).code == "BrokenImage"


@pytest.mark.parametrize("kind", ["JPEG", "progressive JPEG", "JPEG with restarts"])
def test_a_jpeg_may_go_on_after_its_picture(decoders: Decoders, kind: str) -> None:
    data = KINDS[kind]()
    for flawed in (data + b"a video, as some phones append", data[:-2] + bytes(50) + data[-2:]):
        assert decoders.render(flawed, [100]) == decoders.render(data, [100])


@pytest.mark.parametrize("kind", ["JPEG", "JPEG with restarts"])
def test_a_baseline_jpeg_may_lack_its_end_marker(decoders: Decoders, kind: str) -> None:
    data = KINDS[kind]()
    for flawed in (data[:-2], data[:-1]):
        assert decoders.render(flawed, [100]) == decoders.render(data, [100])


def test_the_warnings_that_cameras_cause_are_harmless(decoders: Decoders) -> None:
    data = pictures.jpeg()
    scan = data.index(b"\xff\xda")
    stray_bytes = data[:scan] + b"\0\0\0" + data[scan:]
    odd_scan_parameters = data[: scan + 12] + b"\0" + data[scan + 13 :]
    for flawed in (stray_bytes, odd_scan_parameters):
        assert decoders.render(flawed, [100]) == decoders.render(data, [100])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_broken_exif_is_ignored(decoders: Decoders, format: str) -> None:
    blocks = [b"Exif\0\0garbage", b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x12\x01"]
    for orientation in (0, 9, 65535):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        blocks.append(exif.tobytes())
    for block in blocks:
        rendered = decoders.render(encode(pictures.quadrants(96, 64), format, exif=block), [48], 0)
        assert (rendered.width, corner_colours(rendered.sizes[0].data)) == (96, UPRIGHT), block


def test_a_pixel_bomb_is_refused_by_its_header(decoders: Decoders) -> None:
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", 30_000, 30_000, 1, 0, 0, 0, 0))
    png = b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", zlib.compress(bytes(10_000))) + png_chunk(b"IEND", b"")
    heic = encode(Image.new("RGB", (96, 64)), "HEIF").replace(
        struct.pack(">II", 96, 64), struct.pack(">II", 30_000, 30_000)
    )
    for data in (png, jpeg_claiming(30_000, 30_000), heic):
        error = refusal(decoders, data)
        assert isinstance(error, TooLarge)
        assert (error.code, "30000 x 30000" in str(error)) == ("ImageTooLarge", True)


def grey_jpeg(width: int, height: int) -> bytes:
    """With optimised codes, each block of middle grey is two zero bits."""
    data = encode(Image.new("L", (77, 99), 128), "JPEG", optimize=True)
    front = data[: data.index(b"\xff\xda") + 10].replace(struct.pack(">HH", 99, 77), struct.pack(">HH", height, width))
    return front + bytes(-(-width // 8) * -(-height // 8) // 4) + b"\xff\xd9"


def test_the_limit_is_500_megapixels(decoders: Decoders) -> None:
    (size,) = decoders.render(grey_jpeg(25_000, 20_000), [100]).sizes
    assert pictures.dimensions(size.data) == (100, 80)
    for edges in (25_000, 20_001), (65_000, 65_000):
        assert "500 megapixels" in str(refusal(decoders, grey_jpeg(*edges)))


def test_bad_arguments_are_refused(decoders: Decoders) -> None:
    with pytest.raises(Invalid, match="rotation"):
        decoders.render(pictures.jpeg(), [100], 45)
    with pytest.raises(Invalid, match="edge"):
        decoders.render(pictures.jpeg(), [0])
