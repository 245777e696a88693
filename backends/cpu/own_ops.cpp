#include "backends/cpu/own_ops.h"

#include "core/passes/quantized.h"

namespace ingot::cpu {
namespace {

Types infer_device_call(const Node& node, Constraints& /*constraints*/) {
  Types types;
  auto next = node.dims("sizes").begin();
  for (const int64_t rank : node.ints("ranks")) {
    types.push_back({static_cast<DType>(node.ints("dtypes")[types.size()]), {next, next + rank}});
    next += rank;
  }
  return types;
}

Types infer_byte_average(const Node& node, Constraints& constraints) {
  return {{DType::f32, op::max_pool.infer(node, constraints)[0].shape}};
}

Attributes whole_image(Val x) {
  return {{"strides", Ints{1, 1}},
          {"dilations", Ints{1, 1}},
          {"pads", Shape(4, 0)},
          {"kernel", Ints{x.dim(1).value(), x.dim(2).value()}}};
}

Val average_bytes(Val x) {
  const bool is_mean = x.is(op::reduce_mean) && x.rank() == 4 && x.node().ints("axes") == Ints{1, 2};
  if ((!is_mean && !x.is(op::avg_pool)) || x.dtype() != DType::f32 || !is_static(x.operand(0).shape())) return {};
  const std::optional<Quantized> source = as_quantized(x.operand(0));
  if (!source || !source->is_per_tensor() || source->stored.dtype() != DType::u8 || source->stored.count() == 0)
    return {};
  const Attributes window = is_mean ? whole_image(x.operand(0)) : x.node().attributes;
  const Val steps = x.builder().emit(kByteAverage, {source->stored}, window);
  return (steps - cast(source->zero_point, DType::f32)) * source->scale;
}

}  // namespace

const OpDef kDeviceCall{.name = "device_call",
                        .kind = OpKind::structure,
                        .min_inputs = 0,
                        .max_inputs = kAnyCount,
                        .attributes = {"graph", "dtypes", "ranks", "sizes"},
                        .infer = infer_device_call,
                        .folds_when_built = false};

const OpDef kByteAverage{.name = "byte_average",
                         .kind = OpKind::structure,
                         .attributes = {"strides", "dilations", "pads", "kernel"},
                         .infer = infer_byte_average,
                         .folds_when_built = false};

Vals call_device(Builder& builder, int64_t graph, const Vals& inputs, const Types& results) {
  Ints dtypes;
  Ints ranks;
  Shape sizes;
  for (const Type& type : results) {
    dtypes.push_back(static_cast<int64_t>(type.dtype));
    ranks.push_back(type.rank());
    sizes.insert(sizes.end(), type.shape.begin(), type.shape.end());
  }
  return builder.emit_all(kDeviceCall, inputs,
                          {{"graph", graph}, {"dtypes", dtypes}, {"ranks", ranks}, {"sizes", sizes}});
}

Rule byte_average_rule() { return {"average-bytes", average_bytes}; }

}  // namespace ingot::cpu
