#include "frontends/onnx/packed.h"

#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

Val shape_row(Builder& builder, Shape shape) {
  shape.resize(kMaxRank, -1);
  return builder.dims(shape, {1, kMaxRank});
}

Ints static_sizes(const Shape& shape) {
  Ints sizes;
  for (const Dim& size : shape) sizes.push_back(size.is_static() ? size.value() : -1);
  return sizes;
}

/// 0, and then where each of these lengths ends.
Val boundaries(Val lengths) {
  return pad_axis(lengths.builder().emit(op::cumsum, {lengths}, {{"axis", int64_t{0}}}), 0, 1, 0);
}

Val element_counts(const Packed& sequence) { return flatten(reduce(op::reduce_prod, abs(sequence.shapes), {1})); }

/// The shape in `row`, which must be one that the sequence's tensors may have.
Shape shape_in(Call& call, const Packed& sequence, Val row) {
  if (!sequence.element) unsupported("the model does not give the rank of the tensors in its sequence or optional");
  Shape shape;
  for (const int64_t size : *sequence.element)
    shape.push_back(size >= 0 ? Dim(size) : call.measured(pick(row, 0, std::ssize(shape))));
  call.require(equal(row, shape_row(call.builder, shape)),
               "a tensor in its input has another shape than the model declares");
  return shape;
}

/// Drops parts that are known to be empty, whose type an empty sequence may only have guessed.
Val joined_parts(Vals parts) {
  const Val last = parts.back();
  std::erase_if(parts, [](Val part) { return part.dim(0) == 0; });
  return parts.empty() ? last : concat(parts, 0);
}

}  // namespace

Packed absent(Builder& builder, DType dtype, bool is_sequence) {
  return {builder.scalar(DType::boolean, 0), builder.constant(Tensor(DType::i64, {0, kMaxRank})),
          builder.constant(Tensor(dtype, {0})), is_sequence};
}

std::optional<Ints> common_sizes(const std::optional<Ints>& a, const std::optional<Ints>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Ints sizes = *a;
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = sizes[axis] == (*b)[axis] ? sizes[axis] : -1;
  return sizes;
}

Packed pack(Builder& builder, const Item& item) {
  if (item.kind == Item::Kind::packed) return item.packed;
  if (item.kind == Item::Kind::appending) unsupported("a sequence that a loop appends to cannot pass through here");
  Packed packed = absent(builder, item.dtype, item.kind != Item::Kind::tensor);
  packed.present = builder.scalar(DType::boolean, 1);
  if (item.kind == Item::Kind::stack) {
    const Shape row = part_of(item.tensor.shape(), 1);
    return {packed.present, broadcast(shape_row(builder, row), {item.tensor.dim(0), kMaxRank}), flatten(item.tensor),
            true, static_sizes(row)};
  }
  Vals rows;
  Vals values;
  for (const Val element : packed.is_sequence ? item.elements : Vals{item.tensor}) {
    const Ints sizes = static_sizes(element.shape());
    packed.element = rows.empty() ? sizes : common_sizes(packed.element, sizes);
    rows.push_back(shape_row(builder, element.shape()));
    values.push_back(flatten(element));
  }
  if (rows.empty()) return packed;
  return {packed.present, concat(rows, 0), concat(values, 0), packed.is_sequence, packed.element};
}

Val element_of(Call& call, const Packed& sequence, Val position) {
  const Shape shape = shape_in(call, sequence, gather(sequence.shapes, position, 0));
  const Val starts = slice(boundaries(element_counts(sequence)), 0, 0, sequence.shapes.dim(0));
  return reshape(slice(sequence.values, 0, call.measured(gather(starts, position, 0)), product(shape)), shape);
}

Packed spliced(Call& call, const Packed& sequence, const Dim& position, int64_t removed, Val inserted) {
  const auto offset_of = [&](const Dim& index) {
    if (index == sequence.shapes.dim(0)) return sequence.values.dim(0);
    return call.measured(gather(boundaries(element_counts(sequence)), call.builder.dim(index), 0));
  };
  const auto splice = [](Val whole, const Dim& begin, const Dim& end, Val middle) {
    Vals parts{slice(whole, 0, 0, begin), slice(whole, 0, end, whole.dim(0) - end)};
    if (middle) parts.insert(parts.begin() + 1, middle);
    return joined_parts(parts);
  };
  const Packed added = inserted ? pack(call.builder, inserted) : Packed();
  Packed result = sequence;
  result.shapes = splice(sequence.shapes, position, position + removed, added.shapes);
  const Dim begin = offset_of(position);
  result.values = splice(sequence.values, begin, removed == 0 ? begin : offset_of(position + removed), added.values);
  if (inserted)
    result.element = sequence.shapes.dim(0) == 0 || sequence.is_fresh ? added.element
                                                                      : common_sizes(sequence.element, added.element);
  result.is_fresh = false;
  return result;
}

Val concatenated(Call& call, const Packed& sequence, int64_t axis, bool is_new_axis) {
  Builder& builder = call.builder;
  const Dim count = sequence.shapes.dim(0);
  builder.require_at_most(1, count, "the length of the sequence");
  const Val first = pick(sequence.shapes, 0, 0);
  Shape shape = shape_in(call, sequence, first);
  axis = normalize_axis(axis, std::ssize(shape) + (is_new_axis ? 1 : 0));
  const Val may_differ = equal(iota(builder, kMaxRank), is_new_axis ? -1 : static_cast<double>(axis));
  call.require(equal(sequence.shapes, first) | may_differ, "the tensors in the sequence differ in shape");
  if (is_new_axis) return move_axis(reshape(sequence.values, joined({count}, shape)), 0, axis);

  const Val lengths = pick(sequence.shapes, 1, axis);
  const Val starts = boundaries(lengths);
  const Dim total = call.measured(pick(starts, 0, count));
  const Dim outer = product(shape, 0, axis);
  const Dim inner = product(shape, axis + 1);
  // Which tensor each place along the axis is from: how many have ended by then.
  const Val ended = scatter(filled(builder, DType::i64, {total + 1}, 0), slice(starts, 0, 1, count),
                            filled(builder, DType::i64, {count}, 1), Combine::add);
  const Val source = slice(boundaries(ended), 0, 1, total);
  const Val start = gather(starts, source, 0);
  const Val rows = start * builder.dim(outer) + positions(builder, outer, 0, 2) * gather(lengths, source, 0) +
                   (iota(builder, total) - start);
  shape[axis] = total;
  return reshape(gather(reshape(sequence.values, {outer * total, inner}), rows, 0), shape);
}

}  // namespace ingot::onnx_import
