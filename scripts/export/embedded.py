"""Writes networks for microcontrollers in two forms: float ONNX, and int8 TFLite from TensorFlow's own converter.

Three have the shapes of MLPerf Tiny's. All are trained briefly on Fashion-MNIST, resized to their inputs.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers

from tests.support import fashion_mnist

# Keras has no type annotations.
Tensor = Any


def normed(x: Tensor, layer: Any, activation: str | None = "relu") -> Tensor:
    return layers.Activation(activation)(layers.BatchNormalization(momentum=0.8)(layer(x)))


def keywords(x: Tensor) -> Tensor:
    x = normed(x, layers.Conv2D(64, (10, 4), 2, "same"))
    for _ in range(4):
        x = normed(normed(x, layers.DepthwiseConv2D(3, padding="same")), layers.Conv2D(64, 1))
    return layers.Dense(12, "softmax")(layers.Flatten()(layers.AveragePooling2D((25, 5))(x)))


def resnet8(x: Tensor) -> Tensor:
    x = normed(x, layers.Conv2D(16, 3, padding="same"))
    for width, stride in ((16, 1), (32, 2), (64, 2)):
        y = normed(normed(x, layers.Conv2D(width, 3, stride, "same")), layers.Conv2D(width, 3, padding="same"), None)
        x = layers.ReLU()(y + (x if stride == 1 else layers.Conv2D(width, 1, stride)(x)))
    return layers.Dense(10, "softmax")(layers.Flatten()(layers.AveragePooling2D(8)(x)))


def anomaly(x: Tensor) -> Tensor:
    for width in (128, 128, 128, 128, 8, 128, 128, 128, 128):
        x = normed(x, layers.Dense(width))
    return layers.Dense(640)(x)


def mobilenetv2(x: Tensor) -> Tensor:
    network = keras.applications.MobileNetV2(input_tensor=x, weights=None)
    for layer in network.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.5
    return network.output


def gelu(x: Tensor) -> Tensor:
    """tf2onnx writes the exact form with an operator that ONNX lacks."""
    return keras.activations.gelu(x, approximate=True)


def vit(x: Tensor) -> Tensor:
    """Sixteen patches, and four blocks of four heads."""
    x = layers.Reshape((16, 64))(layers.Conv2D(64, 7, 7)(x)) + np.random.normal(0, 0.2, (16, 64)).astype(np.float32)
    for _ in range(4):
        y = layers.LayerNormalization(epsilon=1e-5)(x)
        q, k, v = (
            layers.Permute(order)(layers.Reshape((16, 4, 16))(layers.Dense(64)(y)))
            for order in ((2, 1, 3), (2, 3, 1), (2, 1, 3))
        )
        mixed = keras.ops.matmul(layers.Softmax()(keras.ops.matmul(q, k) * 0.25), v)
        x = x + layers.Dense(64)(layers.Reshape((16, 64))(layers.Permute((2, 1, 3))(mixed)))
        x = x + layers.Dense(64)(layers.Dense(128, gelu)(layers.LayerNormalization(epsilon=1e-5)(x)))
    return layers.Dense(10, "softmax")(layers.GlobalAveragePooling1D()(layers.LayerNormalization(epsilon=1e-5)(x)))


# Each network, the size of its images, and how many of them it is trained on.
NETWORKS: dict[str, tuple[Callable[[Tensor], Tensor], tuple[int, int, int], int]] = {
    "keywords": (keywords, (49, 10, 1), 16000),
    "resnet8": (resnet8, (32, 32, 3), 12000),
    "anomaly": (anomaly, (32, 20, 1), 40000),
    "mobilenetv2": (mobilenetv2, (224, 224, 3), 192),
    "vit": (vit, (28, 28, 1), 16000),
}


def export(name: str, folder: Path) -> None:
    network, size, count = NETWORKS[name]
    pixels, labels = (part[:count] for part in fashion_mnist.load("train"))
    images = np.repeat(tf.image.resize(pixels.reshape(-1, 28, 28, 1), size[:2]), size[2], -1)
    if name == "anomaly":
        labels = images = images.reshape(count, -1)
    keras.utils.set_random_seed(0)
    source = keras.Input(images.shape[1:])
    model = keras.Model(source, network(source))
    model.compile(keras.optimizers.Adam(0.002), "mse" if name == "anomaly" else "sparse_categorical_crossentropy")
    model.fit(images, labels, batch_size=min(count // 12, 64), verbose=0)

    folder.mkdir(parents=True, exist_ok=True)
    samples = images[:128]
    np.save(folder / "samples.npy", samples)
    signature = [tf.TensorSpec((1, *images.shape[1:]), name="input")]
    function = tf.function(lambda x: model(x), input_signature=signature)
    tf2onnx.convert.from_function(function, signature, opset=17, output_path=folder / "model.onnx")

    def representative() -> Iterator[list[Tensor]]:
        return ([sample[None]] for sample in samples)

    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()])
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], representative
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    # One scale for a dense layer's weights compresses better, which is TFLite at its fastest.
    converter._experimental_disable_per_channel_quantization_for_dense_layers = True
    (folder / "int8.tflite").write_bytes(converter.convert())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name in NETWORKS:
        if not (folder / name / "int8.tflite").exists():
            export(name, folder / name)


if __name__ == "__main__":
    main()
