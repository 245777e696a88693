// Sequences and optionals are resolved while importing. They may not be a model's inputs or outputs.
#include <algorithm>

#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

using Kind = Item::Kind;

constexpr int64_t kMaxListed = 1 << 16;

Items listed(Vals elements) { return {Item(Kind::list, std::move(elements))}; }

Item readable_sequence(Call& c, size_t index) {
  Item item = c.item(index);
  if (item.kind == Kind::appending)
    unsupported("a loop whose length is not known when compiling cannot read a sequence that it carries");
  if (item.kind != Kind::list && item.kind != Kind::stack) invalid("input {} is not a sequence", index);
  return item;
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
  Vals elements = elements_of(c, 0);
  elements.insert(elements.begin() +
                      (c.has(2) ? position_in(c, 2, std::ssize(elements), std::ssize(elements)) : std::ssize(elements)),
                  c[1]);
  return listed(elements);
}

Items erase(Call& c) {
  Vals elements = elements_of(c, 0);
  if (elements.empty()) invalid("the sequence is empty");
  elements.erase(elements.begin() + (c.has(1) ? position_in(c, 1, std::ssize(elements), std::ssize(elements) - 1)
                                              : std::ssize(elements) - 1));
  return listed(elements);
}

Val element_at(Call& c) {
  const Item item = readable_sequence(c, 0);
  if (item.kind == Kind::stack) return gather(item.tensor, reshape(c[1], {}), 0);
  const Vals& elements = item.elements;
  const bool alike =
      !elements.empty() && std::ranges::all_of(elements, [&](Val each) { return each.type() == elements[0].type(); });
  if (alike && !c[1].is(op::constant)) return gather(stack(elements, 0), reshape(c[1], {}), 0);
  return elements[position_in(c, 1, std::ssize(elements), std::ssize(elements) - 1)];
}

Val concat_from_sequence(Call& c) {
  const Item item = readable_sequence(c, 0);
  const int64_t stated = c.integer("axis");
  const bool new_axis = c.flag("new_axis");
  if (item.kind == Kind::list) return new_axis ? stack(item.elements, stated) : concat(item.elements, stated);
  if (new_axis) return move_axis(item.tensor, 0, stated);
  Shape shape = part_of(item.tensor.shape(), 1);
  const int64_t axis = normalize_axis(stated, std::ssize(shape));
  shape[axis] *= item.tensor.dim(0);
  return reshape(move_axis(item.tensor, 0, axis), shape);
}

Items split_to_sequence(Call& c) {
  const Val x = c[0];
  const int64_t axis = normalize_axis(c.integer("axis", 0), x.rank());
  const Dim extent = x.dim(axis);
  const bool keep_axis = c.flag("keepdims", true) || c.has(1);
  if (c.has(1) && c[1].rank() == 1 && c[1].dim(0).is_static())
    return listed(split_by(x, axis, c.sizes(c[1], Interval{0, extent.bounds().max})));
  // Exporters unbind a dynamic axis by splitting it into a list of ones.
  const Val each = c.has(1) && c[1].is(op::broadcast) ? c[1].operand(0) : c.optional(1);
  const int64_t chunk = each ? c.known(reshape(each, {})).integer(0) : 1;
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
      if (mapped[k].kind != Kind::tensor) invalid("its body must give tensors");
      results[k].elements.push_back(mapped[k].tensor);
    }
  }
  return results;
}

}  // namespace

Operators sequence_operators() {
  return {
      {"SequenceEmpty",
       [](Call& c) {
         c.attribute("dtype");
         return listed({});
       }},
      {"SequenceConstruct", [](Call& c) { return listed(c.tensors()); },
       "sequences are not a model's inputs or outputs"},
      {"SequenceInsert", insert},
      {"SequenceErase", erase},
      {"SequenceAt", element_at},
      {"SequenceLength",
       [](Call& c) {
         const Item item = readable_sequence(c, 0);
         return c.builder.dim(item.kind == Kind::list ? std::ssize(item.elements) : item.tensor.dim(0));
       }},
      {"SequenceMap", sequence_map},
      {"ConcatFromSequence", concat_from_sequence},
      {"SplitToSequence", split_to_sequence},
      {"Optional",
       [](Call& c) {
         c.attribute("type");
         return Items{c.item(0)};
       }},
      {"OptionalHasElement",
       [](Call& c) { return c.builder.scalar(DType::boolean, c.item(0).kind != Kind::none ? 1 : 0); }},
      {"OptionalGetElement", [](Call& c) { return Items{c.has(0) ? c.item(0) : c[0]}; }},
  };
}

}  // namespace ingot::onnx_import
