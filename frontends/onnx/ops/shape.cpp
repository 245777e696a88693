#include <algorithm>

#include "frontends/onnx/branches.h"
#include "frontends/onnx/broadcasting.h"
#include "frontends/onnx/labels.h"
#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/ops/real_sizes.h"

namespace ingot::onnx_import {
namespace {

Items constant(Call& c) {
  if (const AttributeDef* value = c.attribute("value"); value != nullptr && !value->strings.empty())
    return {string_constant(c.builder, {value->ints, value->strings})};
  if (const std::vector<std::string> texts = c.texts("value_strings"); !texts.empty())
    return {string_constant(c.builder, {{std::ssize(texts)}, texts})};
  for (const char* name : {"value", "sparse_value"}) {
    if (const AttributeDef* value = c.attribute(name); value != nullptr && value->tensor)
      return c.builder.constant(value->tensor());
  }
  if (c.attribute("value_float") != nullptr) return c.builder.scalar(DType::f32, c.real("value_float"));
  if (c.attribute("value_int") != nullptr) return c.builder.dim(c.integer("value_int"));
  if (const AttributeDef* list = c.attribute("value_floats"))
    return c.builder.constant(Tensor::of_reals(DType::f32, {std::ssize(list->reals)}, list->reals));
  if (const AttributeDef* list = c.attribute("value_ints")) return c.builder.dims(to_shape(list->ints));
  unsupported("string constants are not supported");
}

Val constant_of_shape(Call& c) {
  const AttributeDef* value = c.attribute("value");
  const Val element =
      value != nullptr && value->tensor ? c.builder.constant(value->tensor()) : c.builder.scalar(DType::f32, 0);
  return broadcast(reshape(element, {}), c.sizes(c[0]));
}

Val shape_of(Call& c) {
  const int64_t rank = c[0].rank();
  const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  return c.builder.dims(part_of(c[0].shape(), clamped(c.integer("start", 0)), clamped(c.integer("end", rank))));
}

Val import_reshape(Call& c) {
  const Val x = c[0];
  const bool allow_zero = c.flag("allowzero");
  // A shape that is a model input may hold 0 or -1, which no symbol can express, so it must be known when compiling.
  Shape shape =
      c[1].value()->producer == nullptr ? to_shape(c.known(c[1]).integers()) : c.sizes(c[1], {}, allow_zero ? 0 : 1);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !allow_zero) shape[axis] = x.dim(axis);
  }
  if (std::ranges::count(shape, -1) > 1) invalid("the shape {} has more than one -1", to_text(shape));
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
    *rest = 1;
    if (x.count().is_static() && product(shape).is_static() &&
        (product(shape) == 0 || x.count().value() % product(shape).value() != 0)) {
      *rest = -1;
      refuse_sizes(Status::invalid, "cannot reshape {} to {}", to_text(x.shape()), to_text(shape));
    }
    *rest = remaining_size(x.count(), product(shape));
  }
  return reshape(x, shape);
}

Val import_flatten(Call& c) {
  const int64_t axis = c.integer("axis", 1);
  const int64_t split = axis == c[0].rank() ? axis : normalize_axis(axis, c[0].rank());
  return reshape(c[0], {product(c[0].shape(), 0, split), product(c[0].shape(), split)});
}

Ints sorted_axes(Ints axes, int64_t rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) invalid("the axes {} repeat", to_text(axes));
  return axes;
}

Items import_squeeze(Call& c) {
  const Val x = c[0];
  const Ints axes = sorted_axes(c.known_ints(1, "axes"), x.rank());
  if (axes.empty()) return {without_ones(x)};
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::binary_search(axes, axis)) {
      c.builder.require_equal(x.dim(axis), 1, "the size of a squeezed axis and 1");
    } else {
      shape.push_back(x.dim(axis));
    }
  }
  return reshape(x, shape);
}

Val import_unsqueeze(Call& c) {
  const Ints axes = c.known_ints(1, "axes");
  Shape shape = c[0].shape();
  for (const int64_t axis : sorted_axes(axes, c[0].rank() + std::ssize(axes))) shape.insert(shape.begin() + axis, 1);
  return reshape(c[0], shape);
}

Val import_transpose(Call& c) {
  Ints reversed = axis_range(0, c[0].rank());
  std::ranges::reverse(reversed);
  return transpose(c[0], c.ints("perm", reversed));
}

Val expand(Call& c) {
  Shape shape = c.sizes(c[1]);
  const Val x = with_rank(c[0], std::max(c[0].rank(), std::ssize(shape)));
  shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Dim wanted = shape[axis];
    const std::optional<Dim> joint = joint_size(c, x.dim(axis), wanted);
    shape[axis] = joint ? *joint : c.builder.require_equal(wanted, x.dim(axis), "sizes that are not 1");
    if (joint && wanted != 1 && wanted != *joint)
      c.builder.require_at_most(min(abs(wanted - 1), abs(wanted - *joint)), 0,
                                "a size that is not 1 cannot be expanded");
  }
  return broadcast(x, shape);
}

Val tile(Call& c) {
  Val x = c[0];
  const Shape repeats = c.sizes(c[1]);
  if (std::ssize(repeats) != x.rank()) invalid("expected {} repeats, found {}", x.rank(), repeats.size());
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape shape = x.shape();
    shape[axis] *= repeats[axis];
    if (repeats[axis] != 1)
      x = x.dim(axis) == 1 ? broadcast(x, shape) : reshape(repeat_each(unsqueeze(x, axis), axis, repeats[axis]), shape);
  }
  return x;
}

Val import_concat(Call& c) {
  Vals parts = c.tensors();
  // PyTorch joins an empty vector to a tensor of any rank.
  const int64_t rank = parts.empty() ? 0 : std::ranges::max(parts, {}, &Val::rank).rank();
  std::erase_if(parts, [&](Val part) { return part.rank() < rank && part.count() == 0; });
  return concat(parts, c.integer("axis"));
}

Items split(Call& c) {
  const int64_t axis = c.integer("axis", 0);
  const Dim extent = c[0].dim(axis);
  Shape sizes = c.has(1) ? c.sizes(c[1], Interval{0, inherited_bound(extent)}) : to_shape(c.ints("split"));
  const int64_t parts = c.integer("num_outputs", c.output_count());
  if (parts != static_cast<int64_t>(c.output_count()))
    invalid("num_outputs is {}, but it has {} outputs", parts, c.output_count());
  for (int64_t i = std::ssize(sizes) == 0 ? 0 : parts; i < parts; ++i) {
    const Dim chunk = ceil_div(extent, parts);
    sizes.push_back(max(min(chunk, extent - chunk * i), 0));
  }
  return split_by(c[0], axis, sizes);
}

Val range(Call& c) {
  const DType dtype = c[0].dtype();
  c.attribute("stash_type");
  const auto scalar = [&](size_t index) { return widened(reshape(c[index], {})); };
  const std::optional<Shape> start = whole_sizes(scalar(0));
  const std::optional<Shape> limit = whole_sizes(scalar(1));
  const std::optional<Shape> delta = whole_sizes(scalar(2));
  Dim count;
  if (start && limit && delta) {
    count = max(ceil_div((*limit)[0] - (*start)[0], (*delta)[0]), 0);
  } else {
    const Val steps = (cast(scalar(1), DType::f64) - cast(scalar(0), DType::f64)) / cast(scalar(2), DType::f64);
    count = c.size(cast(maximum(apply(op::ceil, steps), 0), DType::i64));
  }
  return cast(cast(iota(c.builder, count), scalar(0).dtype()) * scalar(2) + scalar(0), dtype);
}

Val depth_to_space(Call& c) {
  const Val x = channels_last(c.ranked(0, 4));
  const int64_t block = c.integer("blocksize");
  const Dim channels = floor_div(x.dim(3), Dim(block) * block);
  const bool blocks_first = c.choice("mode", {"DCR", "CRD"}) == "DCR";
  const Val cells = reshape(
      x, part_of(x.shape(), 0, 3, blocks_first ? Shape{block, block, channels} : Shape{channels, block, block}));
  const Val spread = transpose(cells, blocks_first ? Ints{0, 1, 3, 2, 4, 5} : Ints{0, 1, 4, 2, 5, 3});
  return channels_first(reshape(spread, {x.dim(0), x.dim(1) * block, x.dim(2) * block, channels}));
}

Val space_to_depth(Call& c) {
  const Val x = channels_last(c.ranked(0, 4));
  const int64_t block = c.integer("blocksize");
  const Dim height = floor_div(x.dim(1), block);
  const Dim width = floor_div(x.dim(2), block);
  const Val cells = transpose(reshape(x, {x.dim(0), height, block, width, block, x.dim(3)}), {0, 1, 3, 2, 4, 5});
  return channels_first(reshape(cells, {x.dim(0), height, width, x.dim(3) * block * block}));
}

/// Column minus row, over the last two axes.
Val diagonal_of(Val x) { return iota(x.builder(), x.dim(-1)) - positions(x.builder(), x.dim(-2), 0, 2); }

Val trilu(Call& c) {
  const Val k = c.has(1) ? reshape(c[1], {}) : c.builder.dim(0);
  return select(c.flag("upper", true) ? less_equal(k, diagonal_of(c[0])) : less_equal(diagonal_of(c[0]), k), c[0], 0);
}

}  // namespace

Operators shape_operators() {
  return {
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"Identity", [](Call& c) { return Items{c.item(0)}; }},
      {"Shape", shape_of},
      {"Size", [](Call& c) { return c.builder.dim(c[0].count()); }},
      {"Reshape", import_reshape},
      {"Flatten", import_flatten},
      {"Squeeze", import_squeeze},
      {"Unsqueeze", import_unsqueeze},
      {"Transpose", import_transpose},
      {"Expand", expand},
      {"Tile", tile},
      {"Concat", import_concat},
      {"Split", split},
      {"Range", range},
      {"DepthToSpace", depth_to_space},
      {"SpaceToDepth", space_to_depth},
      {"Trilu", trilu},
      {"EyeLike",
       [](Call& c) {
         return cast(equal(diagonal_of(c.ranked(0, 2)), c.builder.dim(c.integer("k", 0))),
                     c.dtype("dtype", c[0].dtype()));
       }},
  };
}

}  // namespace ingot::onnx_import
