"""Text as vectors, by a small sentence model. It needs the extra `semantic`."""

from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
NO_MODEL = "none"

_WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_MAX_TOKENS = 256


@cache
def model_in_use(setting: str, site_folder: Path) -> str | None:
    """A folder's path or a name on the hub. None if ranking is by keyword alone."""
    if setting == NO_MODEL or not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        return None
    folder = site_folder / Path(setting).expanduser()
    return str(folder) if setting.startswith((".", "/", "~")) or folder.is_dir() else setting


def _file(model: str, name: str) -> str:
    if Path(model).is_absolute():
        return str(Path(model, name))
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A copy at hand is kept: a newer model's vectors would not fit those in the store.
    cached = try_to_load_from_cache(model, name)
    return cached if isinstance(cached, str) else hf_hub_download(model, name)


class Model:
    def __init__(self, model: str) -> None:
        """Slow, and may download. It raises whatever those libraries do."""
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        self.name = model
        tokenizer = Tokenizer.from_file(_file(model, _TOKENIZER))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores are for serving
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(
            _file(model, _WEIGHTS), options, ["CPUExecutionProvider"]
        )
        self._inputs = [one.name for one in self._session.get_inputs()]

    def vector(self, text: str) -> "NDArray[np.float32]":
        """The mean of its tokens' vectors, at length 1."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, {name: given[name] for name in self._inputs})[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)  # type: ignore[no-any-return]

    def packed(self, texts: Sequence[str]) -> bytes:
        return b"".join(self.vector(text).astype("<f2").tobytes() for text in texts)
