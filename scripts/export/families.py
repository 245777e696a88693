"""Exports many architectures with random weights and dynamic sizes, in the layout of scripts/export/models.py.

The models are small or shrunk. They test whether each family's operators and patterns compile correctly, and say
nothing about task accuracy.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

from scripts.export.models import export, export_chosen

CLASSIFIERS = """cait_xxs24_224 coat_lite_tiny convnext_atto convnextv2_atto crossvit_tiny_240 densenet121 dla46x_c
edgenext_xx_small efficientformerv2_s0 efficientvit_b0 efficientvit_m0 eva02_tiny_patch14_224 fastvit_t8
focalnet_tiny_srf ghostnet_050 gmlp_ti16_224 hgnetv2_b0 hrnet_w18_small inception_next_atto levit_128s mambaout_femto
maxvit_pico_rw_256 mixnet_s mobilenetv3_small_050 mobilevit_xxs mobilevitv2_050 nf_regnet_b0 pit_ti_224 poolformer_s12
pvt_v2_b0 regnety_002 repvit_m0_9 res2net50_48w_2s resnest14d resnetblur18 skresnet18 starnet_s050
swin_tiny_patch4_window7_224 tf_efficientnet_lite0 tiny_vit_5m_224 xcit_nano_12_p16_224"""
TEXT = """albert bart bloom clip_text_model convbert deberta deberta-v2 distilbert electra falcon gemma2 gpt_bigcode
gpt_neox gptj llama marian mistral mobilebert modernbert mpnet mpt olmo2 opt phi qwen3 roberta
roformer squeezebert t5"""
# The config fields that shrink a model, under each library's names for them.
SMALL_SIZES = {
    64: "hidden_size d_model n_embd dim embedding_size word_embed_proj_dim pooler_hidden_size",
    2: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers num_decoder_layers "
    "num_key_value_heads",
    4: "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads",
    16: "head_dim d_kv",
    96: "intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim",
    8: "rotary_dim sliding_window",
    300: "vocab_size",
    1: "pad_token_id",
}


def shaken(model: nn.Module, images: Tensor | None = None) -> nn.Module:
    """Perturbs the weights. Freshly initialized biases and layer scales are 0 or 1, which would hide mistakes."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim <= 1 or parameter.abs().max() < 1e-4:
                parameter.add_(torch.randn_like(parameter) / 10)
        if images is not None:
            torch.optim.swa_utils.update_bn([images], model)
    return model


def small_transformer(name: str) -> nn.Module:
    usual = transformers.AutoConfig.for_model(name).to_dict()
    sizes = {key: size for size, keys in SMALL_SIZES.items() for key in keys.split() if isinstance(usual.get(key), int)}
    build: Any = transformers.AutoModel.from_config
    return shaken(build(transformers.AutoConfig.for_model(name, **sizes)))


def classifier(name: str, folder: Path) -> None:
    model: Any = timm.create_model(name, num_classes=20)
    shape = model.default_cfg["input_size"]
    samples = [{"image": torch.randn(count, *shape)} for count in (2, 1)]
    export(folder, shaken(model, torch.randn(4, *shape)), lambda m, x: m(x), samples, {"image": {0: "count"}})


def segmenter(name: str, folder: Path) -> None:
    model = shaken(torchvision.models.get_model(name, weights_backbone=None), torch.randn(4, 3, 100, 130))
    samples = [{"image": torch.randn(1, 3, *sides)} for sides in ((100, 130), (113, 123))]
    export(folder, model, lambda m, x: m(x)["out"], samples, {"image": {2: "height", 3: "width"}})


def text(name: str, folder: Path) -> None:
    def sample(count: int, length: int) -> dict[str, Tensor]:
        mask = torch.ones(count, length, dtype=torch.long)
        mask[1:, -2:] = 0
        return {"ids": torch.randint(3, 290, (count, length)), "mask": mask}

    def encode(model: Any, ids: Tensor, mask: Tensor) -> Any:
        more = {"decoder_input_ids": ids[:, :3], "use_cache": False} if model.config.is_encoder_decoder else {}
        return model(input_ids=ids, attention_mask=mask, **more)[0]

    samples = [sample(2, 13), sample(1, 40), sample(3, 5)]
    export(folder, small_transformer(name), encode, samples, {key: {0: "count", 1: "seq"} for key in samples[0]})


def speech(name: str, folder: Path) -> None:
    samples = [{"sound": torch.randn(1, length)} for length in (4000, 7001)]
    export(folder, small_transformer(name), lambda m, x: m(x)[0], samples, {"sound": {1: "length"}})


def each(write: Callable[[str, Path], None], names: str, *suffixes: str) -> dict[str, Callable[[Path], None]]:
    return {name + suffix: partial(write, name) for name in names.split() for suffix in ("", *suffixes)}


FAMILIES = (
    each(classifier, CLASSIFIERS)
    | each(segmenter, "deeplabv3_mobilenet_v3_large lraspp_mobilenet_v3_large")
    | each(text, TEXT, "-dynamo")
    | each(speech, "sew wav2vec2 wav2vec2-conformer wavlm", "-dynamo")
)

if __name__ == "__main__":
    export_chosen(FAMILIES, __doc__)
