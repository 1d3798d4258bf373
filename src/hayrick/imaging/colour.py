"""Brings pixels of any depth and colour space to 8-bit sRGB or grey, with or without alpha."""

from contextlib import suppress
from functools import lru_cache
from itertools import product

import pyvips

_PROFILE = "icc-profile-data"
_GREY = ("b-w", "grey16")
_CHART = bytes(level for colour in product((0, 20, 70, 128, 200, 255), repeat=3) for level in colour)


def to_integers(image: pyvips.Image) -> pyvips.Image:
    """Leaves the usual images as they are, and converts the rare ones that cannot be resized or profiled as such."""
    usual = image.interpretation in (*_GREY, "srgb", "rgb16", "cmyk") and image.format in ("uchar", "ushort")
    if not usual:
        if image.interpretation in _GREY and image.format in ("float", "double"):
            image = (image * 255).cast("uchar").copy(interpretation="b-w")  # Floats run from 0 to 1.
        else:
            image = image.colourspace("srgb").cast("uchar").copy()
            image.remove(_PROFILE)
    bands_max = _colour_bands(image) + 1  # A TIFF may have more channels after its alpha.
    return image.extract_band(0, n=bands_max) if image.bands > bands_max else image


def _colour_bands(image: pyvips.Image) -> int:
    if image.interpretation == "cmyk":
        return 4
    return 1 if image.bands < 3 or image.interpretation in _GREY else 3


def has_alpha(image: pyvips.Image) -> bool:
    return bool(image.bands > _colour_bands(image))


def to_srgb(image: pyvips.Image) -> pyvips.Image:
    """A profile that is broken, or is for another colour space, counts as none."""
    grey = _colour_bands(image) == 1
    if image.get_typeof(_PROFILE) and not (_colour_bands(image) == 3 and _changes_nothing(image.get(_PROFILE))):
        with suppress(pyvips.Error):
            return _transform(image)
    if image.interpretation == "cmyk":
        image = image.copy()
        image.remove(_PROFILE)
        return image.icc_transform("srgb", input_profile="cmyk", intent="perceptual", depth=8)
    return image.colourspace("b-w" if grey else "srgb")


def _transform(image: pyvips.Image) -> pyvips.Image:
    return image.icc_transform("srgb", embedded=True, intent="perceptual", depth=8)


@lru_cache(maxsize=4)
def _changes_nothing(profile: bytes) -> bool:
    """Many photos embed one of the many sRGB profiles, and a transform costs as much as decoding them."""
    chart = pyvips.Image.new_from_memory(_CHART, len(_CHART) // 3, 1, 3, "uchar").copy(interpretation="srgb")
    chart.set_type(pyvips.GValue.blob_type, _PROFILE, profile)
    try:
        return bool((_transform(chart) - chart).abs().max() <= 1)
    except pyvips.Error:
        return True
