"""The batched augmentation, against torchvision's."""

from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from torchvision import transforms
from torchvision.transforms import functional

from moonshape.train.views import SHIFT, Renderer, blends, domainbed_colours, scoring_views, training_views


def smooth_picture(height, width):
    torch.manual_seed(0)
    return functional.resize(torch.rand(3, 4, 4), [height, width]).mul(255).byte()


def render(picture, views, size=24):
    """The picture is stored squeezed to a square, as in a subset."""
    stored = functional.resize(picture, [96, 96]).permute(1, 2, 0).expand(len(views), -1, -1, -1)
    return Renderer(size, (0, 0, 0), (1, 1, 1))(stored, torch.tensor(views, dtype=torch.float32))


@pytest.mark.parametrize(("height", "width"), [(600, 600), (500, 900), (1500, 300)])
@pytest.mark.parametrize(("augment", "least"), [("paper", 0.08), ("domainbed", 0.7)])
def test_crop_boxes_have_torchvisions_distribution(augment, least, height, width):
    torch.manual_seed(0)
    image = torch.empty(1, height, width)
    boxes = [transforms.RandomResizedCrop.get_params(image, [least, 1], [3 / 4, 4 / 3]) for _ in range(2000)]
    top, left, h, w = np.array(boxes).T
    views = training_views(augment, np.full(2000, width / height), np.random.default_rng(0))
    ours_w, ours_h = abs(views[:, 0]) * width, views[:, 1] * height
    ours = [
        (views[:, 3] + 1) * height / 2 - ours_h / 2,
        (views[:, 2] + 1) * width / 2 - ours_w / 2,
        ours_h,
        ours_w,
    ]
    for mine, theirs in zip(ours, (top, left, h, w), strict=True):
        # torchvision's boxes are in whole pixels.
        assert ks_2samp(mine + 1, theirs, alternative="greater").pvalue > 0.001
        assert ks_2samp(mine - 1, theirs, alternative="less").pvalue > 0.001
    assert (views[:, 0] < 0).mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_colour_jitter_equals_torchvisions(order):
    picture, factors = smooth_picture(96, 96), [1.38, 1.3, 0.65]
    expected = picture / 255
    for index in order:
        adjust = [functional.adjust_brightness, functional.adjust_contrast, functional.adjust_saturation][
            index
        ]
        expected = adjust(expected, factors[index])
    view = np.hstack([[[1, 1, 0, 0]], blends(np.array([factors]), np.array([order])), [[0, 0, 0]]])
    torch.testing.assert_close(render(picture, view, 96)[0], expected, atol=1e-4, rtol=0)


def test_whole_training_views_have_torchvisions_distribution():
    picture = smooth_picture(120, 180)
    crop = transforms.RandomResizedCrop(24, antialias=False)
    plain = transforms.Compose(
        [crop, transforms.RandomHorizontalFlip(), transforms.ColorJitter(0.4, 0.4, 0.4)]
    )
    theirs = torch.stack([plain(picture / 255) for _ in range(1000)])
    views = training_views("paper", np.full(1000, 1.5), np.random.default_rng(0))
    # Lighting, which torchvision lacks: along the first component, with sd 0.1 x its eigenvalue.
    assert np.linalg.norm(views[:, SHIFT].std(axis=0)) == pytest.approx(0.0218, rel=0.1)
    views[:, SHIFT] = 0
    assert_alike(render(picture, views), theirs)


def test_domainbeds_colours_equal_torchvisions_in_every_order():
    picture = smooth_picture(96, 96)
    picture[:, :8] = torch.arange(96) * 2  # grey has no hue
    orders = np.array(list(permutations(range(4))))
    factors, grey = np.random.default_rng(0).uniform(0.7, 1.3, orders.shape), np.arange(24) % 5 == 0
    views = np.hstack([np.tile([1, 1, 0, 0], (24, 1)), domainbed_colours(factors, orders, grey)])
    for ours, order, factor, is_grey in zip(render(picture, views, 96), orders, factors, grey, strict=True):
        expected = picture / 255
        for index in order:
            adjust = getattr(functional, f"adjust_{['brightness', 'contrast', 'saturation', 'hue'][index]}")
            expected = adjust(expected, factor[index] - (index == 3))
        expected = functional.rgb_to_grayscale(expected, 3) if is_grey else expected
        torch.testing.assert_close(ours, expected, atol=3e-4, rtol=0)


def test_domainbeds_views_have_torchvisions_distribution():
    picture = smooth_picture(120, 150)
    steps = [transforms.RandomResizedCrop(24, (0.7, 1), antialias=False), transforms.RandomHorizontalFlip()]
    plain = transforms.Compose([*steps, transforms.ColorJitter(*[0.3] * 4), transforms.RandomGrayscale()])
    theirs = torch.stack([plain(picture / 255) for _ in range(1000)])
    ours = render(picture, training_views("domainbed", np.full(1000, 1.25), np.random.default_rng(0)))
    assert_alike(ours, theirs)
    assert (ours.std(1).amax((1, 2)) < 1e-6).float().mean() == pytest.approx(0.1, abs=0.03)
    whole = functional.resize(picture / 255, [24, 24], antialias=False)
    scored = render(picture, scoring_views("domainbed", np.array([1.25])))[0]
    torch.testing.assert_close(scored, whole, atol=0.02, rtol=0)


def assert_alike(ours, theirs):
    for statistic in (
        lambda x: x.mean((1, 2, 3)),
        lambda x: x.std((2, 3)).mean(1),
        lambda x: x.std(1).mean((1, 2)),
        lambda x: x[:, 0, 2, 3],
        lambda x: (x[..., :12] - x[..., 12:]).mean((1, 2, 3)),
    ):
        assert ks_2samp(statistic(ours), statistic(theirs)).pvalue > 0.001


@pytest.mark.parametrize(("height", "width"), [(96, 96), (96, 144), (192, 96)])
def test_the_papers_test_view_is_a_centre_crop(height, width):
    picture = smooth_picture(height, width)
    expected = functional.center_crop(functional.resize(picture / 255, [64]), [56, 56])
    ours = render(picture, scoring_views("paper", np.array([width / height])), 56)[0]
    torch.testing.assert_close(ours, expected, atol=0.02, rtol=0)


@given(st.sampled_from(["none", "mild", "paper", "domainbed"]), st.floats(0.02, 50), st.integers(0, 99))
def test_boxes_lie_inside_the_image(augment, aspect, seed):
    views = training_views(augment, np.full(50, aspect), np.random.default_rng(seed))
    assert (abs(views[:, :2]) + abs(views[:, 2:4]) <= 1 + 1e-6).all()
    if augment in ("none", "mild"):  # no flip, no colour change, most of the image
        assert views.shape[1] == 4
        assert (views[:, :2] >= 0.85).all()
