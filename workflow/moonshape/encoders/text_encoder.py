"""A Hugging Face encoder's features of prose. It needs the extra `text`."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from moonshape.base.errors import InputError
from moonshape.formats.table_rows import TEXT

MAX_TOKENS = 256
TEXTS_AT_ONCE = 32


def download_encoder(name: str, weights: Path) -> None:
    """Write a model and its tokenizer into the folder of `weights`, which comes last."""
    from transformers import AutoModel, AutoTokenizer

    weights.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=weights.parent.parent) as scratch:
        try:
            AutoTokenizer.from_pretrained(name).save_pretrained(scratch)
            AutoModel.from_pretrained(name, use_safetensors=True).save_pretrained(
                scratch, max_shard_size="1000GB"
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"encoder: {name} could not be downloaded ({str(error).splitlines()[0]}). "
                f"Save it into {weights.parent}/ with save_pretrained, model and tokenizer."
            ) from error
        for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == weights.name):
            file.replace(weights.parent / file.name)


class TextEncoder:
    """For each column of prose, the mean of its tokens' last hidden states, scaled to length 1."""

    def __init__(self, kinds: dict[str, str], folder: Path, device: str, as_job: bool = True) -> None:
        self.columns = sorted(name for name, kind in kinds.items() if kind == TEXT)
        self.folder = folder
        self.request = device, as_job
        if not self.columns:
            raise InputError("encoder: no input column is prose. Name one under `text`.")

    def __call__(self, inputs: pd.DataFrame) -> np.ndarray:
        return np.hstack([self._embed(inputs[name].to_numpy(object)) for name in self.columns])

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Any]:
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils.logging import disable_progress_bar

        from moonshape.devices.claim import claim_device

        disable_progress_bar()
        host, model = (
            claim_device(*self.request),
            AutoModel.from_pretrained(self.folder, use_safetensors=True),
        )
        return AutoTokenizer.from_pretrained(self.folder), model.to(host.device).float().eval(), host

    def _embed(self, texts: np.ndarray) -> np.ndarray:
        import torch

        tokenizer, model, host = self._loaded
        order, parts = (
            np.argsort([len(text) for text in texts], kind="stable"),
            [],
        )  # so that little is padded
        for batch in np.split(texts[order], range(TEXTS_AT_ONCE, len(texts), TEXTS_AT_ONCE)):
            length = min(MAX_TOKENS, tokenizer.model_max_length)
            tokens = tokenizer(
                list(batch), padding=True, truncation=True, max_length=length, return_tensors="pt"
            )
            with torch.no_grad():
                states = (
                    model(**tokens.to(host.device)).last_hidden_state * tokens["attention_mask"][..., None]
                )
            parts.append(torch.nn.functional.normalize(states.sum(1)).cpu().numpy())
        return np.concatenate(parts)[order.argsort()]
