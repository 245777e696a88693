// Sequences and optionals whose lengths and shapes are known only at run time.
#pragma once

#include "frontends/onnx/call.h"

namespace ingot::onnx_import {

inline constexpr Val Packed::*kPackedParts[] = {&Packed::present, &Packed::shapes, &Packed::values};

/// Of a sequence, or of a tensor as an optional that holds it.
Packed pack(Builder& builder, const Item& item);
/// An optional that holds nothing.
Packed absent(Builder& builder, DType dtype, bool is_sequence);
/// What two values of Packed::element have in common.
std::optional<Ints> common_sizes(const std::optional<Ints>& a, const std::optional<Ints>& b);

/// A negative position counts from the end.
Val element_of(Call& call, const Packed& sequence, Val position);
/// The sequence with `removed` tensors taken out at `position`, and `inserted`, if there is one, put there.
Packed spliced(Call& call, const Packed& sequence, const Dim& position, int64_t removed, Val inserted);
/// As ConcatFromSequence.
Val concatenated(Call& call, const Packed& sequence, int64_t axis, bool is_new_axis);

}  // namespace ingot::onnx_import
