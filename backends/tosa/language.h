// TOSA has no packed weights and keeps nothing from run to run, so the ops of language models are lowered to others.
#pragma once

#include "core/ir/module.h"

namespace ingot::tosa {

/// Replaces block_matmul and block_gather with float ops on weights that are decoded when they are read, and
/// decomposes rope and causal_attention. Every run of the result starts a new text. An op that cannot be lowered stays,
/// and is later reported as an obstacle.
Module lower_language_ops(const Module& module);

}  // namespace ingot::tosa
