#include "core/ir/builtin_ops.h"

namespace ingot::op {
namespace {

Types declared_type(const Node& node, Constraints&) { return {{node.dtype("dtype"), node.dims("shape")}}; }

}  // namespace

const OpDef constant{.name = "constant",
                     .kind = OpKind::structure,
                     .min_inputs = 0,
                     .attributes = {"name", "dtype", "shape"},
                     .infer = declared_type};

const OpDef dims{.name = "dims",
                 .kind = OpKind::structure,
                 .min_inputs = 0,
                 .attributes = {"elements", "dtype", "shape"},
                 .infer = declared_type,
                 .evaluate = [](const Evaluation& e) {
                   return Tensor::of_integers(e.node.type().dtype, e.output_shape(), e.sizes(e.node.dims("elements")));
                 }};

const OpDef guard{.name = "guard",
                  .kind = OpKind::effect,
                  .min_inputs = 0,
                  .attributes = {"slack", "message"},
                  .infer = [](const Node&, Constraints&) { return Types(); }};

}  // namespace ingot::op
