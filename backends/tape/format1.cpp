// Format 1 stored everything by its position in Ingot's source. These lists record those positions, and never change.
#include <algorithm>

#include "backends/tape/legend.h"
#include "tape_generated.h"

namespace ingot::tape {
namespace {

struct Format1Kernel {
  std::string_view name, fields, operands;
  /// Of the operand `weights`. Every other weight was plain.
  std::string_view layout = "plain";
};

#define INGOT_FORMAT1_WINDOW                                                                                \
  "images in_height in_width out_height out_width kernel_height kernel_width stride_y stride_x dilation_y " \
  "dilation_x pad_top pad_left "
#define INGOT_FORMAT1_FINISH "has_bias has_residual low high has_program "

constexpr Format1Kernel kKernels[] = {
    {"map", "outer rows columns block_rows block_columns steps", ""},
    {"gemm",
     INGOT_FORMAT1_WINDOW INGOT_FORMAT1_FINISH
     "element_size batches groups depth columns pixel_stride batch_stride pad_value extra_pixels block_rows "
     "columns_first",
     "result input weights bias residual", "panels"},
    {"pack", "element_size batches taps depth columns batch_stride depth_stride column_stride", "result matrices"},
    {"depthwise", INGOT_FORMAT1_WINDOW INGOT_FORMAT1_FINISH "element_size channels pad_value",
     "result input weights bias residual", "depthwise_taps"},
    {"winograd", INGOT_FORMAT1_WINDOW INGOT_FORMAT1_FINISH "tile depth columns block_tiles",
     "result input weights bias residual", "winograd_panels"},
    {"pool", INGOT_FORMAT1_WINDOW "element_size channels average", "result input"},
    {"reduce", "dtype opcode outer length inner mean running", "result input"},
    {"softmax", "rows length", "result input"},
    {"normalize", "rows length epsilon centred", "result input scale bias"},
    {"attention",
     "batches key_heads group queries keys depth value_depth scale has_mask zero_masked_rows q_batch q_head q_row "
     "k_batch k_head k_row k_column v_batch v_head v_row v_column mask_batch mask_head mask_row",
     "result queries keys values mask"},
    {"count_up", "plus minus count", "result"},
    {"gather", "outer extent count row_bytes block", "result table indices"},
    {"scatter", "dtype joins opcode extent count length", "result indices updates"},
    {"top_k", "dtype rows length k largest", "result input"},
    {"suppress", "groups boxes", "result boxes candidates threshold limit"},
    {"round_rows", "format rows depth", "result input"},
    {"block_product", "format rows depth columns block_rows", "input weights", "block_panels"},
    {"block_gather", "format count depth columns", "result weights indices", "block_panels"},
    {"rope", "tokens heads half rest", "result input cosines sines"},
    {"remember", "tokens past context key_heads depth value_depth", "cache keys values"},
    {"cached_attention", "tokens past context key_heads depth value_depth group window scale", "result queries cache"},
};

constexpr std::pair<std::string_view, std::string_view> kEnums[] = {
    {"action", "call guard measure assign jump_unless"},
    {"size_kind", "constant symbol add mul floor_div min max"},
    {"layout", "plain panels depthwise_taps winograd_panels block_panels"},
    {"opcode",
     "load store constant product convert narrow select neg abs exp log sqrt sin cos tan asin acos atan sinh cosh tanh "
     "asinh acosh atanh erf sigmoid floor ceil round gelu gelu_tanh clz add sub mul div rem pow min max bit_and bit_or "
     "bit_xor shl shr eq lt le"},
    {"dtype",
     "bool i8 u8 i16 u16 i32 u32 i64 u64 f16 bf16 f32 f64 f8e4m3fn f8e4m3fnuz f8e5m2 f8e5m2fnuz f8e8m0 f4e2m1 i4 u4 i2 "
     "u2"},
    {"format", "f16 bf16 q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs"},
    {"zero_masked_rows", "none any_nan wholly_masked"},
};
constexpr uint8_t kCallAction = 0;

Names words_of(std::string_view text) {
  Names words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(words.back().size() + 1, text.size()));
  }
  return words;
}

size_t index_of(const Names& names, std::string_view name) { return std::ranges::find(names, name) - names.begin(); }

/// A weight had the layout that its reader expected. Indices that are out of range are left for the verifier.
std::vector<int> layouts_by_reader(const fb::Tape& tape, const Legend& legend) {
  const Names& names = legend.enums.at("layout");
  std::vector<int> layouts(flatbuffers::VectorLength(tape.buffers()), static_cast<int>(index_of(names, "plain")));
  for (size_t i = 0; i < flatbuffers::VectorLength(tape.instructions()); ++i) {
    const fb::Instruction& call = *tape.instructions()->Get(i);
    if (call.action() != kCallAction || call.kernel() >= std::size(kKernels)) continue;
    const size_t operand = index_of(legend.kernels[call.kernel()].operands, "weights");
    if (operand >= flatbuffers::VectorLength(call.operands())) continue;
    if (const auto buffer = static_cast<size_t>(call.operands()->Get(operand)->buffer()); buffer < layouts.size())
      layouts[buffer] = static_cast<int>(index_of(names, kKernels[call.kernel()].layout));
  }
  return layouts;
}

}  // namespace

Legend legend_of_format1(const fb::Tape& tape) {
  Legend legend;
  for (const Format1Kernel& kernel : kKernels)
    legend.kernels.push_back({kernel.name, words_of(kernel.fields), words_of(kernel.operands)});
  for (const auto& [name, values] : kEnums) legend.enums[name] = words_of(values);
  legend.layouts = layouts_by_reader(tape, legend);
  return legend;
}

}  // namespace ingot::tape
