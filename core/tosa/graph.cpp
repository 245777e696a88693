#include "core/tosa/graph.h"

#include <algorithm>

namespace ingot::tosa {

std::string Slot::type_text() const { return (is_shape ? "shape" : element_name(dtype)) + to_text(shape); }

const Block* find_block(const Blocks& blocks, std::string_view name) {
  const auto found = std::ranges::find(blocks, name, &Block::name);
  return found == blocks.end() ? nullptr : &*found;
}

const char* element_name(DType dtype) { return dtype == kInt48 ? "i48" : name_of(dtype); }

bool is_convolution(Op op) {
  return op == Op::conv2d || op == Op::conv3d || op == Op::depthwise_conv2d || op == Op::transpose_conv2d;
}

bool is_reduction(Op op) { return op >= Op::reduce_all && op <= Op::reduce_sum; }

}  // namespace ingot::tosa
