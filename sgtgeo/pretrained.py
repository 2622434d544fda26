"""Every way in which a Hugging Face encoder comes in. No code from its folder or from the Hub is run."""

import torch
from transformers import (
    AutoConfig,
    AutoModel,
    AutoTokenizer,
    PretrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.initialization import no_init_weights


def load_config(name: str) -> PretrainedConfig:
    return AutoConfig.from_pretrained(name, trust_remote_code=False)


def load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_transformer(name: str, config: PretrainedConfig) -> tuple[PreTrainedModel, list[str]]:
    """The encoder with its published weights in float32, and the sorted names of those that its files lack."""
    transformer, report = AutoModel.from_pretrained(
        name, config=config, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
    )
    return transformer, sorted(report["missing_keys"])


def blank_transformer(config: PretrainedConfig) -> PreTrainedModel:
    """The same modules in float32, with weights that are still to be filled in."""
    with no_init_weights():
        transformer = AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
    transformer.tie_weights()
    return transformer
