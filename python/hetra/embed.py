"""Text and images as tables of embeddings, which `spec.create`, `train` and `Market.reuse` take like any other.

A column's name holds the encoder's, with a checksum of its files. Specifications and models keep those names, and a
market matches by them, so the embeddings of two encoders never meet.
"""

import hashlib
import importlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hetra import _core
from hetra._encoders import column_names

__all__ = ["ImageEncoder", "TextEncoder"]


def _library(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"this needs {name}; install it with: pip install 'hetra[{extra}]'") from error


def _folder(model: str | os.PathLike[str], files: list[str], revision: str | None, extra: str) -> Path:
    if os.path.isdir(model):
        return Path(model)
    if isinstance(model, os.PathLike):
        raise _core.DataError(f"{model} is not a folder")
    hub = _library("huggingface_hub", extra)
    for name in files:
        last = Path(hub.hf_hub_download(model, name, revision=revision))
    return last.parents[len(Path(files[-1]).parts) - 1]


def _identity(kind: str, folder: Path, files: list[str], settings: Any) -> str:
    """The same for a model from the hub and for a copy of it in a folder."""
    digest = hashlib.sha256(json.dumps(settings).encode())
    for name in files:
        if not (folder / name).is_file():
            raise _core.DataError(f"{folder} lacks {name}; a model for {kind} needs {', '.join(files)}")
        with (folder / name).open("rb") as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
    return f"{kind}-{digest.hexdigest()[:12]}"


class _Encoder:
    name: str
    """What a specification's `encoder` says: the kind, and a checksum of the model's files and settings."""

    def _embed(self, batch: Sequence[Any]) -> Any:
        raise NotImplementedError

    def _frame(self, items: Iterable[Any], batch_size: int) -> pd.DataFrame:
        if isinstance(items, str | bytes | os.PathLike):
            raise _core.InvalidArgument("an encoder takes a list of items, not a single one")
        listed = list(items)
        if not listed or batch_size < 1:
            raise _core.InvalidArgument("an encoder needs at least one item, and batches of at least one")
        vectors = np.concatenate([self._embed(listed[k : k + batch_size]) for k in range(0, len(listed), batch_size)])
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        index = items.index if isinstance(items, pd.Series) else None
        return pd.DataFrame(vectors, index, column_names(self.name, vectors.shape[1]))


class TextEncoder(_Encoder):
    """A sentence model in ONNX, by its name on Hugging Face or its folder. Longer texts are cut at `max_tokens`."""

    def __init__(
        self,
        model: str | os.PathLike[str] = "Xenova/all-MiniLM-L6-v2",
        *,
        revision: str | None = None,
        max_tokens: int = 256,
    ) -> None:
        files = ["tokenizer.json", "onnx/model.onnx"]
        folder = _folder(model, files, revision, "text")
        self.name = _identity("text", folder, files, max_tokens)
        self._tokenizer = _library("tokenizers", "text").Tokenizer.from_file(str(folder / files[0]))
        self._tokenizer.enable_truncation(max_tokens)
        self._tokenizer.enable_padding()
        self._session = _library("onnxruntime", "text").InferenceSession(
            str(folder / files[1]), providers=["CPUExecutionProvider"]
        )

    def __call__(self, texts: Iterable[str], *, batch_size: int = 32) -> pd.DataFrame:
        """A row of length 1 for each text: the mean of its tokens' vectors. A series keeps its index."""
        return self._frame(texts, batch_size)

    def _embed(self, batch: Sequence[Any]) -> Any:
        for text in batch:
            if not isinstance(text, str):
                raise _core.DataError(f"{text!r:.60} is not text; drop the missing ones, or fill them with ''")
        tokens = self._tokenizer.encode_batch(batch)
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        arrays = {name: np.array([getattr(each, field) for each in tokens], np.int64) for name, field in fields.items()}
        hidden = self._session.run(None, {each.name: arrays[each.name] for each in self._session.get_inputs()})[0]
        mask = arrays["attention_mask"][:, :, None].astype(np.float32)
        return (hidden * mask).sum(axis=1) / mask.sum(axis=1)


class ImageEncoder(_Encoder):
    """A vision model of the transformers library, by its name on Hugging Face or its folder."""

    def __init__(self, model: str | os.PathLike[str] = "facebook/dinov2-small", *, revision: str | None = None) -> None:
        # Weights in any other format are a pickle, which could run code.
        files = ["config.json", "preprocessor_config.json", "model.safetensors"]
        transformers = _library("transformers", "images")
        folder = _folder(model, files, revision, "images")
        self.name = _identity("images", folder, files, None)
        self._processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        self._model = transformers.AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)

    def __call__(self, images: Iterable[Any], *, batch_size: int = 16) -> pd.DataFrame:
        """A row of length 1 for each image, which is a path, a PIL image or an array of bytes."""
        return self._frame(images, batch_size)

    def _embed(self, batch: Sequence[Any]) -> Any:
        inputs = self._processor(images=[self._picture(each) for each in batch], return_tensors="pt")
        with _library("torch", "images").inference_mode():
            return self._model(**inputs).pooler_output.flatten(1).numpy()

    @staticmethod
    def _picture(item: Any) -> Any:
        image = _library("PIL.Image", "images")
        if isinstance(item, str | os.PathLike):
            with image.open(item) as file:
                return _library("PIL.ImageOps", "images").exif_transpose(file).convert("RGB")
        if not isinstance(item, image.Image) and np.asarray(item).dtype != np.uint8:
            raise _core.DataError("an image's array must hold bytes, from 0 to 255")
        return (item if isinstance(item, image.Image) else image.fromarray(np.asarray(item))).convert("RGB")
