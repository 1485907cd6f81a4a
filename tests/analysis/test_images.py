import csv

import numpy as np
import pytest
import torch
from PIL import Image

from pyrfn.analysis.images import probe_images
from pyrfn.errors import UserError
from tests.helpers import pyrfn

pytest.importorskip("torchvision", reason="needs the extra 'images'")


@pytest.fixture
def folder(tmp_path):
    """The domain is a colour, and the class the side that is bright."""
    chance = np.random.default_rng(0)
    for channel, domain in enumerate(["red", "green", "blue"]):
        for side, name in enumerate(["top", "bottom"]):
            (tmp_path / "pacs" / domain / name).mkdir(parents=True)
            for n in range(30):
                pixels = chance.integers(100, size=(32, 32, 3), dtype=np.uint8)
                pixels[..., channel] += 60
                pixels[16 * side : 16 * side + 16] += 60
                Image.fromarray(pixels).save(tmp_path / f"pacs/{domain}/{name}/{n}.png")
    return tmp_path / "pacs"


@pytest.mark.slow
def test_colour_is_found_in_the_channels_and_position_in_the_height(folder, tmp_path):
    pyrfn(
        "probe-images",
        folder,
        tmp_path / "panel",
        *["--num-seeds", "1", "--epochs", "1", "--size", "32"],
    )
    with (tmp_path / "panel.csv").open() as file:
        rows = list(csv.DictReader(file))
    found = {
        (r["target"], r["axis"]) for r in rows if r["stage"] == "0" and float(r["accuracy"]) > 90
    }
    assert len(rows) == 2 * 5 * 3 and ("domain", "channel") in found
    assert {axis for target, axis in found if target == "class"} == {"height"}


def test_a_file_that_is_no_image_is_named(folder):
    (folder / "red/top/0.png").write_text("text")
    with pytest.raises(UserError, match=r"0\.png: cannot read it"):
        probe_images(folder, 0, 5, 32, None, torch.device("cpu"))
