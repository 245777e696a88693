// Sequences and optionals. As far as their lengths are known, they are resolved while importing; the others are packed.
#include <algorithm>

#include "frontends/onnx/loops.h"
#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/packed.h"

namespace ingot::onnx_import {
namespace {

using Kind = Item::Kind;

constexpr int64_t kMaxListed = 1 << 16;

Items listed(Vals elements) { return {Item(Kind::list, std::move(elements))}; }

Item readable_sequence(Call& c, size_t index) {
  Item item = c.item(index);
  if (item.kind == Kind::appending)
    unsupported("a loop whose length is not known when compiling cannot read a sequence that it carries");
  if (item.kind != Kind::list && item.kind != Kind::stack && (item.kind != Kind::packed || !item.packed.is_sequence))
    invalid("input {} is not a sequence", index);
  return item;
}

Dim length_of(const Item& sequence) {
  if (sequence.kind == Kind::list) return std::ssize(sequence.elements);
  return sequence.kind == Kind::stack ? sequence.tensor.dim(0) : sequence.packed.shapes.dim(0);
}

bool can_list(const Item& sequence) { return sequence.kind != Kind::packed && length_of(sequence).is_static(); }

/// Whether the sequence in input 0 can be listed, and the position in this input, if there is one, is known.
bool is_resolved(Call& c, size_t position) {
  return can_list(readable_sequence(c, 0)) && (!c.has(position) || c.try_known(c[position]));
}

/// For a position that is known only at run time. Without one, it is `from_end` before the end.
Items splice(Call& c, size_t input, int64_t from_end, Val inserted) {
  const Packed sequence = pack(c.builder, readable_sequence(c, 0));
  const Dim length = sequence.shapes.dim(0);
  const Dim stated = c.has(input) ? c.measured(reshape(c[input], {}), {-kNoBound, kNoBound}) : length - from_end;
  return {spliced(c, sequence, c.has(input) ? stated + length * is_less(stated, 0) : stated, from_end, inserted)};
}

Vals elements_of(Call& c, size_t index) {
  Item item = readable_sequence(c, index);
  for (int64_t i = 0; item.kind == Kind::stack && i < item.tensor.dim(0).value(); ++i)
    item.elements.push_back(pick(item.tensor, 0, i));
  return item.elements;
}

/// A negative position counts from the end.
int64_t position_in(Call& c, size_t input, int64_t length, int64_t most) {
  const int64_t position = c.known(reshape(c[input], {})).integer(0);
  if (position < -length || position > most)
    invalid("position {} is out of range for a sequence of {}", position, length);
  return position < 0 ? position + length : position;
}

Items insert(Call& c) {
  if (Item item = c.item(0); item.kind == Kind::appending && !c.has(2)) {
    item.elements.push_back(c[1]);
    return {item};
  }
  if (!is_resolved(c, 2)) return splice(c, 2, 0, c[1]);
  Vals elements = elements_of(c, 0);
  elements.insert(elements.begin() +
                      (c.has(2) ? position_in(c, 2, std::ssize(elements), std::ssize(elements)) : std::ssize(elements)),
                  c[1]);
  return listed(elements);
}

Items erase(Call& c) {
  if (!is_resolved(c, 1)) return splice(c, 1, 1, {});
  Vals elements = elements_of(c, 0);
  if (elements.empty()) invalid("the sequence is empty");
  elements.erase(elements.begin() + (c.has(1) ? position_in(c, 1, std::ssize(elements), std::ssize(elements) - 1)
                                              : std::ssize(elements) - 1));
  return listed(elements);
}

Val element_at(Call& c) {
  const Item item = readable_sequence(c, 0);
  if (item.kind == Kind::stack) return gather(item.tensor, reshape(c[1], {}), 0);
  if (item.kind == Kind::packed) return element_of(c, item.packed, reshape(c[1], {}));
  const Vals& elements = item.elements;
  const bool alike =
      !elements.empty() && std::ranges::all_of(elements, [&](Val each) { return each.type() == elements[0].type(); });
  if (alike && !c[1].is(op::constant)) return gather(stack(elements, 0), reshape(c[1], {}), 0);
  if (!is_resolved(c, 1)) return element_of(c, pack(c.builder, item), reshape(c[1], {}));
  return elements[position_in(c, 1, std::ssize(elements), std::ssize(elements) - 1)];
}

Val concat_from_sequence(Call& c) {
  const Item item = readable_sequence(c, 0);
  const int64_t stated = c.integer("axis");
  const bool new_axis = c.flag("new_axis");
  if (item.kind == Kind::packed) return concatenated(c, item.packed, stated, new_axis);
  if (item.kind == Kind::list) return new_axis ? stack(item.elements, stated) : concat(item.elements, stated);
  if (new_axis) return move_axis(item.tensor, 0, stated);
  Shape shape = part_of(item.tensor.shape(), 1);
  const int64_t axis = normalize_axis(stated, std::ssize(shape));
  shape[axis] *= item.tensor.dim(0);
  return reshape(move_axis(item.tensor, 0, axis), shape);
}

/// A sequence of what `element(index)` gives, for each of `outputs`.
Items collected(Call& c, const Dim& length, size_t outputs, const std::function<Items(Val index)>& element) {
  const Val yes = c.builder.scalar(DType::boolean, 1);
  const auto turn = [&](Val index, const Items& so_far) {
    const Vals next = tensors_of(element(index));
    Items results{yes};
    for (size_t k = 0; k < outputs; ++k)
      results.emplace_back(spliced(c, so_far[k].packed, so_far[k].packed.shapes.dim(0), 0, next[k]));
    return results;
  };
  return import_loop(c, {length, yes, Items(outputs, pack(c.builder, Item(Kind::list, {}))), turn});
}

Items split_at_run_time(Call& c, int64_t axis) {
  const Val x = c[0];
  Val lengths = cast(c[1], DType::i64);
  if (lengths.rank() == 0) {
    const Dim count = ceil_div(x.dim(axis), c.measured(lengths, {1, kNoBound}));
    lengths = minimum(lengths, c.builder.dim(x.dim(axis)) - iota(c.builder, count) * lengths);
  }
  c.require(equal(reduce(op::reduce_sum, lengths, {0}), c.builder.dim(x.dim(axis))),
            "the parts do not add up to the size of the axis");
  const Val starts = c.builder.emit(op::cumsum, {lengths}, {{"axis", int64_t{0}}}) - lengths;
  return collected(c, lengths.dim(0), 1, [&](Val index) {
    const Dim start = c.measured(gather(starts, index, 0));
    return slice(x, axis, start, c.measured(gather(lengths, index, 0)));
  });
}

Items map_at_run_time(Call& c, const GraphDef& body) {
  const Dim length = length_of(readable_sequence(c, 0));
  Items inputs;
  for (size_t k = 0; k < c.input_count(); ++k) {
    const bool is_tensor = c.item(k).kind == Kind::tensor;
    inputs.push_back(is_tensor ? c.item(k) : pack(c.builder, readable_sequence(c, k)));
    if (!is_tensor) c.builder.require_equal(length_of(inputs.back()), length, "the lengths of its sequences");
  }
  return collected(c, length, body.outputs.size(), [&](Val index) {
    Items arguments;
    for (const Item& input : inputs)
      arguments.push_back(input.kind == Kind::tensor ? input : element_of(c, input.packed, index));
    return c.import_subgraph(body, arguments);
  });
}

Items optional_element(Call& c) {
  if (c.item(0).kind != Kind::packed) return {c.has(0) ? c.item(0) : c[0]};
  const Packed held = c.item(0).packed;
  c.require(held.present, "the optional is empty");
  return held.is_sequence ? Items{held} : element_of(c, held, c.builder.dim(0));
}

Items split_to_sequence(Call& c) {
  const Val x = c[0];
  const int64_t axis = normalize_axis(c.integer("axis", 0), x.rank());
  const Dim extent = x.dim(axis);
  const bool keep_axis = c.flag("keepdims", true) || c.has(1);
  if (c.has(1) && c[1].rank() == 1 && c[1].dim(0).is_static())
    return listed(split_by(x, axis, c.sizes(c[1], Interval{0, inherited_bound(extent)})));
  // Exporters unbind a dynamic axis by splitting it into a list of ones.
  const Val each = c.has(1) && c[1].is(op::broadcast) ? c[1].operand(0) : c.optional(1);
  const std::optional<Tensor> stated = each && each.count() == 1 ? c.try_known(reshape(each, {})) : std::nullopt;
  if (each && (!stated || (stated->integer(0) > 1 && !extent.is_static()))) return split_at_run_time(c, axis);
  const int64_t chunk = stated ? stated->integer(0) : 1;
  if (chunk < 1) invalid("cannot split into parts of {}", chunk);
  if (chunk == 1)
    return {Item(Kind::stack, {}, keep_axis ? unsqueeze(move_axis(x, axis, 0), axis + 1) : move_axis(x, axis, 0))};
  if (extent.value() / chunk > kMaxListed)
    unsupported("a sequence of more than {} tensors is not supported", kMaxListed);
  Shape sizes(extent.value() / chunk, chunk);
  if (extent.value() % chunk != 0) sizes.emplace_back(extent.value() % chunk);
  return listed(split_by(x, axis, sizes));
}

Items sequence_map(Call& c) {
  const GraphDef& body = c.graph("body");
  for (size_t k = 0; k < c.input_count(); ++k) {
    if (c.item(k).kind != Kind::tensor && !can_list(readable_sequence(c, k))) return map_at_run_time(c, body);
  }
  const size_t length = elements_of(c, 0).size();
  std::vector<Vals> columns;
  for (size_t k = 0; k < c.input_count(); ++k) {
    columns.push_back(c.item(k).kind == Kind::tensor ? Vals(length, c[k]) : elements_of(c, k));
    if (columns.back().size() != length) invalid("its sequences differ in length");
  }
  Items results(body.outputs.size(), Item(Kind::list, {}));
  for (size_t i = 0; i < length; ++i) {
    Items arguments;
    for (const Vals& column : columns) arguments.emplace_back(column[i]);
    const Items mapped = c.import_subgraph(body, arguments);
    for (size_t k = 0; k < mapped.size(); ++k) {
      if (!mapped[k].holds_tensor()) invalid("its body must give tensors");
      results[k].elements.push_back(tensors_of({mapped[k]})[0]);
    }
  }
  return results;
}

}  // namespace

Operators sequence_operators() {
  return {
      {"SequenceEmpty",
       [](Call& c) {
         Items empty = listed({});
         empty[0].dtype = c.dtype("dtype", DType::f32);
         return empty;
       }},
      {"SequenceConstruct", [](Call& c) { return listed(c.tensors()); }},
      {"SequenceInsert", insert},
      {"SequenceErase", erase},
      {"SequenceAt", element_at},
      {"SequenceLength", [](Call& c) { return c.builder.dim(length_of(readable_sequence(c, 0))); }},
      {"SequenceMap", sequence_map},
      {"ConcatFromSequence", concat_from_sequence},
      {"SplitToSequence", split_to_sequence},
      {"Optional",
       [](Call& c) {
         c.attribute("type");
         return Items{c.item(0)};
       }},
      {"OptionalHasElement",
       [](Call& c) {
         const Item item = c.item(0);
         return item.kind == Kind::packed ? item.packed.present
                                          : c.builder.scalar(DType::boolean, item.kind != Kind::none ? 1 : 0);
       }},
      {"OptionalGetElement", optional_element},
  };
}

}  // namespace ingot::onnx_import
