"""Every way in which a Hugging Face model comes in.

No code from its folder or from the Hub is run. What is in the cache is used without asking the network.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import torch
from huggingface_hub import try_to_load_from_cache
from transformers import (
    CONFIG_MAPPING,
    AutoModel,
    AutoModelForTextEncoding,
    AutoModelForTokenClassification,
    AutoTokenizer,
    PretrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.initialization import no_init_weights
from transformers.models.auto.modeling_auto import MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES
from transformers.models.auto.tokenization_auto import get_tokenizer_config, tokenizer_class_from_name
from transformers.utils import logging

from sgtgeo import hub
from sgtgeo.errors import SgtgeoError, first_line

T = TypeVar("T")

# A key of config.json that holds one of these can name a Hub repository, whose code transformers would run.
_NAMES_CODE = ("auto_map", "attn_implementation", "experts_implementation")
# These architectures fetch a kernel as they are built, whatever they are told.
_FETCH_KERNELS = ("mra", "rwkv", "sam3_video", "yoso")
_TOKENIZER_SETTINGS = "tokenizer_config.json"


class _Refused(SgtgeoError):
    """The files are all there, so no download would help."""


def load_config(name: str) -> PretrainedConfig:
    """The configuration of a folder or Hub id, without any entry that would bring in code."""

    def read(source: str, **revision: Any) -> PretrainedConfig:
        values = _without_code(PretrainedConfig.get_config_dict(source, **revision)[0])
        if not values:
            raise FileNotFoundError("it has no config.json")
        kind = values.get("model_type")
        if kind not in CONFIG_MAPPING:
            raise _Refused(f"transformers has no model_type {kind!r}, and a model's own code is never run")
        return CONFIG_MAPPING[kind].from_dict(values, name_or_path=name)

    return _cache_first(name, read)


def load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    """The fast tokenizer of a folder or Hub id."""
    config = load_config(name)

    def read(source: str, **revision: Any) -> PreTrainedTokenizerBase:
        # transformers loads with whichever of its classes is named, and a model's would read config.json as it is.
        for values in (get_tokenizer_config(source, **revision), vars(config)):
            declared = values.get("tokenizer_class") or ""
            for found in map(tokenizer_class_from_name, (declared, declared.removesuffix("Fast"))):
                if found is not None and not issubclass(found, PreTrainedTokenizerBase):
                    raise _Refused(f"its tokenizer_class {declared!r} is not a tokenizer that can be loaded here")
        tokenizer = AutoTokenizer.from_pretrained(source, config=config, trust_remote_code=False, **revision)
        if not tokenizer.is_fast:
            raise _Refused("it has no fast tokenizer")
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise FileNotFoundError("its tokenizer files are missing")
        return tokenizer

    # Without its settings a tokenizer still loads, but as another one. Some repositories have none.
    if not Path(name).exists() and (folder := hub.cached(name)):
        with suppress(ConnectionError):
            if try_to_load_from_cache(hub.split_name(name)[0], _TOKENIZER_SETTINGS, revision=folder.name) is None:
                return _from_hub(name, read)
    return _cache_first(name, read, [_TOKENIZER_SETTINGS])


def load_transformer(name: str, config: PretrainedConfig, with_tags: bool = False) -> tuple[PreTrainedModel, list[str]]:
    """The encoder with its published weights in float32, and the sorted names of those that its files lack.

    Args:
        config: From ``load_config``.
        with_tags: Load a token classifier, and not only its encoder.
    """

    def read(source: str, **revision: Any) -> Any:
        return (AutoModelForTokenClassification if with_tags else _auto_class(config)).from_pretrained(
            source,
            config=config,
            dtype=torch.float32,
            trust_remote_code=False,
            use_kernels=False,
            output_loading_info=True,
            **revision,
        )

    # It would list the weights that go unused, such as those of dropped layers, as if they were a fault.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        transformer, report = _cache_first(name, read)
    finally:
        logging.set_verbosity(verbosity)
    return _mended(transformer), sorted(report["missing_keys"])


def blank_transformer(config: PretrainedConfig) -> PreTrainedModel:
    """The same modules in float32, with weights that are still to be filled in."""
    with no_init_weights():
        transformer = _auto_class(config).from_config(config, dtype=torch.float32, trust_remote_code=False)
    transformer.tie_weights()
    return _mended(transformer)


def _without_code(values: Any) -> Any:
    """A copy of parsed JSON without the keys, at any depth, that can name code."""
    if isinstance(values, list):
        return list(map(_without_code, values))
    if not isinstance(values, dict):
        return values
    if values.get("quantization_config"):
        raise _Refused("its weights are quantised, and only unquantised ones can be used")
    if values.get("model_type") in _FETCH_KERNELS and find_spec("kernels"):
        raise _Refused(f"a {values['model_type']} model runs code from the Hub while the package kernels is installed")
    return {key: _without_code(value) for key, value in values.items() if not any(n in key for n in _NAMES_CODE)}


def _auto_class(config: PretrainedConfig) -> Any:
    """``AutoModel`` would add a decoder to a T5 that was saved without one."""
    name = MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES.get(config.model_type, "")
    is_encoder_only = name.endswith("EncoderModel") and name in (config.architectures or ())
    return AutoModelForTextEncoding if is_encoder_only else AutoModel


def _mended(transformer: Any) -> PreTrainedModel:
    """With each weight contiguous and alone in its memory, as safetensors and fused optimisers need.

    Of an encoder-only T5 it is the stack inside, whose weights are named as in the encoder of a whole T5.
    """
    if _auto_class(transformer.config) is AutoModelForTextEncoding:
        transformer = transformer.get_encoder()
    seen = set()
    for tensor in [*transformer.parameters(), *transformer.buffers()]:
        memory = tensor.untyped_storage()
        if not tensor.is_contiguous() or memory.nbytes() != tensor.nbytes or memory.data_ptr() in seen:
            tensor.data = tensor.data.clone(memory_format=torch.contiguous_format)
        seen.add(tensor.untyped_storage().data_ptr())
    return transformer


def _cache_first(name: str, read: Callable[..., T], needed: Sequence[str] = ()) -> T:
    """``read`` of a folder, else of the cache's copy if that is enough for it, else of the Hub id and a revision."""
    if Path(name).exists():
        return read(name)
    if folder := hub.cached(name, needed):
        try:
            return read(str(folder))
        except _Refused:
            raise
        # What a missing file raises depends on the class that looks for it.
        except Exception as error:
            try:
                return _from_hub(name, read)
            except ConnectionError as failure:
                raise ConnectionError(f"{first_line(failure)}; the cache gave: {first_line(error)}") from None
    return _from_hub(name, read)


def _from_hub(name: str, read: Callable[..., T]) -> T:
    repository, revision = hub.to_fetch(name)
    return read(repository, revision=revision)
