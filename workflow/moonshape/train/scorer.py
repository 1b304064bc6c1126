"""Running a network, or a backbone, on images as they are scored."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from moonshape.algorithms.lesson import Lesson
from moonshape.base.logs import log
from moonshape.devices.host import Host, is_out_of_memory
from moonshape.formats.linear_heads import class_logits
from moonshape.formats.subset import Selection
from moonshape.store.entry import Arrays
from moonshape.train.batches import Images
from moonshape.train.network import build_network, colours
from moonshape.train.views import Renderer, scoring_views

SCORING_PIXELS = 64 * 224**2  # in one batch, at most
SCORING_ROWS, TINY_ROWS = 64, 256  # under 32 px, calling a layer costs as much as running it on 64 rows


class Scorer:
    """Never in bf16, which would round close logits into ties."""

    is_alone = True  # in its job. In a pack, it is the pack that makes room.

    def __init__(self, network: Any, image_size: int, augment: str, host: Host) -> None:
        host.place(network)
        self.network = network
        self.renderer = Renderer(image_size, *colours(network)).to(host.device)
        self.augment = augment
        self.host, self.device = host, host.device  # the host holds this job's seat on a GPU
        self.rows_at_once = min(
            TINY_ROWS if image_size < 32 else SCORING_ROWS, max(1, SCORING_PIXELS // image_size**2)
        )

    @torch.no_grad()
    def __call__(self, pixels: Tensor, aspect: np.ndarray) -> Tensor:
        """The network's outputs for a batch of stored pixels. It must be in eval mode."""
        views = torch.from_numpy(scoring_views(self.augment, aspect)).to(self.device)
        parts: list[Tensor] = []
        while (done := sum(map(len, parts))) < len(pixels):
            rows = slice(done, done + self.rows_at_once)
            try:
                parts.append(self.network(self.renderer(pixels[rows], views[rows])))
            except RuntimeError as error:
                if not (is_out_of_memory(error) and self._makes_room()):
                    raise
        return torch.cat(parts)

    @torch.no_grad()
    def rehearse(self, images: Images) -> None:
        """Pass one whole batch through the network, with no remedy for a lack of memory."""
        rows = np.zeros(self.rows_at_once, int)
        views = torch.from_numpy(scoring_views(self.augment, images.subset.aspect[rows])).to(self.device)
        self.network.eval()(self.renderer(images.read(rows), views))

    def _makes_room(self) -> bool:
        if self.is_alone and self.host.take_all_memory():
            return True
        if self.rows_at_once == 1:
            return False
        self.rows_at_once //= 2
        log.info("Out of memory: going on with %d rows scored at once.", self.rows_at_once)
        return True

    def outputs(self, selections: list[Selection], images: Images | None = None) -> np.ndarray:
        """Rows x outputs, for the selections in turn. `images` may hold a subset that is on the device."""
        self.network.eval()
        parts = []
        for subset, rows in selections:
            source = images if images and images.subset is subset else Images(subset, self.device, False)
            size = self.rows_at_once
            for start in range(0, len(rows), size):
                batch = rows[start : start + size]
                parts.append(self(source.read(batch), subset.aspect[batch]))
            subset.verify()
        return torch.cat(parts).cpu().numpy()


class Classifier(Scorer):
    """A run's network, as it starts from the file `weights`."""

    def __init__(self, lesson: Lesson, weights: str | None, host: Host) -> None:
        run, self.of_class = lesson.run, lesson.of_class
        seed = int(run.random("weights").integers(2**63))
        torch.backends.cudnn.allow_tf32 = not run.force_fp32
        network = build_network(run.architecture, run.image_size, len(self.of_class), weights, seed)
        super().__init__(network, run.image_size, run.augment, host)

    def logits(self, selections: list[Selection], images: Images | None = None) -> np.ndarray:
        """Rows x classes."""
        return class_logits(self.outputs(selections, images), self.of_class)

    def weights(self) -> Arrays:
        """A copy of them."""
        return {
            name: tensor.to("cpu", copy=True).numpy() for name, tensor in self.network.state_dict().items()
        }

    def load(self, weights: Arrays) -> None:
        """Undo `weights`."""
        self.network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
