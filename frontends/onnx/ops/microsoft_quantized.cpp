// What ONNX Runtime's quantizers write, as dequantize, the float op, quantize.
#include "frontends/onnx/ops/helpers.h"
#include "frontends/onnx/scope.h"

namespace ingot::onnx_import {
namespace {

/// A single parameter as a scalar; a vector as it is, along the last axis.
Val parameter(Val x) { return x.count() == 1 ? reshape(x, {}) : x; }

Val real_of(Val stored, Val scale, Val zero_point) {
  return dequantize(stored, parameter(scale),
                    zero_point ? parameter(zero_point) : stored.builder().scalar(stored.dtype(), 0));
}

/// The input at `index`, with its scale and zero point in the two after it.
Val real_input(Call& c, size_t index) { return real_of(c[index], c[index + 1], c.optional(index + 2)); }

Val stored_result(Call& c, Val real, size_t scale_index, DType dtype) {
  return quantize(real, parameter(c[scale_index]),
                  c.has(scale_index + 1) ? parameter(c[scale_index + 1]) : c.builder.scalar(dtype, 0));
}

Val rounded_dynamically(Val x) {
  const auto [stored, scale, zero_point] = quantize_dynamically(x);
  return dequantize(stored, scale, zero_point);
}

Operator qlinear_unary(std::string_view name) {
  return {name, [name](Call& c) {
            const bool is_channels_last = c.flag("channels_last");
            const Val x = real_input(c, 0);
            const Val y =
                c.as_operator(name.substr(std::size("QLinear") - 1), {is_channels_last ? channels_first(x) : x});
            return stored_result(c, is_channels_last ? channels_last(y) : y, 3, c[0].dtype());
          }};
}

Operator qlinear_binary(std::string_view name, const OpDef& op) {
  return {name,
          [&op](Call& c) { return stored_result(c, apply(op, real_input(c, 0), real_input(c, 3)), 6, c[0].dtype()); }};
}

Val qlinear_softmax(Call& c) {
  const Val y = over_rows(softmax, real_input(c, 0), c.integer("axis", -1), c.integer("opset"));
  return stored_result(c, y, 3, c[0].dtype());
}

Val qlinear_concat(Call& c) {
  Vals parts;
  for (size_t i = 2; i < c.input_count(); i += 3) parts.push_back(real_input(c, i));
  return stored_result(c, concat(parts, c.integer("axis")), 0, c[2].dtype());
}

Val qgemm(Call& c) {
  c.attribute("beta");  // the quantizer copies it from the Gemm, having folded it into the bias
  const auto matrix = [&](size_t index, const char* flag) {
    return real_of(c.flag(flag) ? transpose(c.ranked(index, 2), {1, 0}) : c.ranked(index, 2), c[index + 1],
                   c.optional(index + 2));
  };
  Val y = matmul(matrix(0, "transA"), matrix(3, "transB"));
  if (c.has(6)) y = y + real_of(c[6], flatten(c[1]) * flatten(c[4]), {});
  y = y * c.real("alpha", 1);
  return c.has(7) ? stored_result(c, y, 7, c[0].dtype()) : y;
}

Items dynamic_quantize_lstm(Call& c) {
  return import_lstm(c, [&](Val x, size_t input, int64_t direction) {
    const size_t scale = input == 1 ? 8 : 10;
    return matmul(rounded_dynamically(x), real_of(pick(c[input], 0, direction), pick(c[scale], 0, direction),
                                                  pick(c[scale + 1], 0, direction)));
  });
}

/// The first `count` codes of each row of bytes, low bits first.
Val unpacked(Val bytes, int64_t bits, const Dim& count) {
  const Val shifts = cast(iota(bytes.builder(), 8 / bits) * static_cast<double>(bits), DType::u8);
  const Val codes = apply(op::shr, unsqueeze(bytes, -1), shifts) & ((1 << bits) - 1);
  return slice(reshape(codes, part_of(bytes.shape(), 0, bytes.rank() - 1, {bytes.dim(-1) * (8 / bits)})), -1, 0, count);
}

int64_t code_width(Call& c) {
  const int64_t bits = c.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) unsupported("{}-bit weights are not supported", bits);
  return bits;
}

/// Nothing unless the operands are constant, of the right sizes, and have whole zero points.
std::optional<BlockwiseMatrix> n_bits_matrix(Call& c, BlockwiseMatrix matrix) {
  const int64_t blocks = ceil_div(Dim(matrix.depth), matrix.block).value();
  const int64_t code_bytes = ceil_div(Dim(blocks) * matrix.block * matrix.bits, 8).value();
  const int64_t zero_bytes = ceil_div(Dim(blocks) * matrix.bits, 8).value();
  const auto holds = [&](size_t index, int64_t each) {
    return c[index].binding() && c[index].count() == Dim(matrix.columns) * each;
  };
  if (!holds(1, code_bytes) || c[1].dtype() != DType::u8 || !holds(2, blocks) ||
      (c.has(3) && (c[3].dtype() != DType::u8 || !holds(3, zero_bytes))))
    return std::nullopt;
  matrix.load = [=, bits = matrix.bits, codes = c[1].binding(), scales = c[2].binding(),
                 zeros = c.has(3) ? c[3].binding() : nullptr] {
    const auto fields = [bits](const Tensor& all, int64_t row_bytes) {
      return [=](int64_t column, int64_t k) -> int {
        return all.data<uint8_t>()[column * row_bytes + k * bits / 8] >> k * bits % 8 & ((1 << bits) - 1);
      };
    };
    BlockwiseMatrix::Contents contents{fields(codes->load(), code_bytes),
                                       [blocks, all = scales->load()](int64_t column, int64_t at) {
                                         return static_cast<float>(all.real(column * blocks + at));
                                       },
                                       [bits](int64_t, int64_t) { return 1 << (bits - 1); }};
    if (zeros) contents.zero_point = fields(zeros->load(), zero_bytes);
    return contents;
  };
  return matrix;
}

Val matmul_n_bits(Call& c) {
  const int64_t depth = c.integer("K");
  const int64_t columns = c.integer("N");
  const int64_t block = c.integer("block_size");
  const int64_t bits = code_width(c);
  constexpr int64_t kLevelOfInt8 = 4;
  const bool is_exact = c.integer("accuracy_level", 0) != kLevelOfInt8;
  if (depth < 0 || columns < 0 || block < 1) invalid("K, N or block_size is out of range");
  if (const auto matrix = n_bits_matrix(c, {depth, columns, block, bits}); matrix && c.state().packs_weights) {
    if (const Val packed = packed_product(c[0], *matrix, is_exact)) return plus(packed, c.optional(5));
  }
  const Dim blocks = ceil_div(depth, block);
  const auto rows_of = [&](Val x) { return reshape(x, {columns, floor_div(x.count(), columns)}); };
  const Val scales = reshape(c[2], {columns, blocks, 1});
  Val zero = c.builder.scalar(scales.dtype(), 1 << (bits - 1));
  if (c.has(3))
    zero = reshape(cast(c[3].dtype() == DType::u8 ? unpacked(rows_of(c[3]), bits, blocks) : c[3], scales.dtype()),
                   scales.shape());
  const Val codes = reshape(unpacked(rows_of(c[1]), bits, blocks * block), {columns, blocks, block});
  const Val weights = slice(rows_of((cast(codes, scales.dtype()) - zero) * scales), 1, 0, depth);
  return plus(numpy_matmul(c[0], transpose(weights, {1, 0})), c.optional(5));
}

/// Gathers first, so that the table stays quantized.
Val gather_block_quantized(Call& c) {
  const int64_t bits = code_width(c);
  const int64_t block = c.integer("block_size", 128);
  if (normalize_axis(c.integer("gather_axis", 0), c[0].rank()) != 0 ||
      normalize_axis(c.integer("quantize_axis", 1), c[0].rank()) != c[0].rank() - 1) {
    unsupported("it must gather along the first axis, with blocks along the last");
  }
  const bool is_packed = c[0].dtype() == DType::u8;
  const Val scales = gather(c[2], c[1], 0);
  const auto codes = [&](size_t index, const Dim& count) {
    const Val rows = gather(c[index], c[1], 0);
    return cast(is_packed ? unpacked(rows, bits, count) : rows, scales.dtype());
  };
  const Val values = codes(0, c[0].dim(-1) * (8 / bits));
  const auto spread = [&](Val x) { return slice(repeat_each(x, -1, block), -1, 0, values.dim(-1)); };
  const Operand zero = c.has(3) ? Operand(spread(codes(3, scales.dim(-1)))) : Operand(is_packed ? 1 << (bits - 1) : 0);
  return (values - zero) * spread(scales);
}

}  // namespace

Operators microsoft_quantized_operators() {
  return {
      {"QuantizeLinear",
       [](Call& c) {
         return c.as_operator("QuantizeLinear", {c[0], c[1], c.optional(2)});
       }},
      {"DequantizeLinear",
       [](Call& c) {
         return c.as_operator("DequantizeLinear", {c[0], c[1], c.optional(2)});
       }},
      qlinear_binary("QLinearAdd", op::add),
      qlinear_binary("QLinearMul", op::mul),
      qlinear_unary("QLinearSigmoid"),
      qlinear_unary("QLinearLeakyRelu"),
      qlinear_unary("QLinearAveragePool"),
      qlinear_unary("QLinearGlobalAveragePool"),
      {"QLinearSoftmax", qlinear_softmax},
      {"QLinearConcat", qlinear_concat},
      {"QLinearWhere",
       [](Call& c) { return stored_result(c, select(c[0], real_input(c, 1), real_input(c, 4)), 7, c[1].dtype()); }},
      {"QGemm", qgemm},
      {"MatMulIntegerToFloat",
       [](Call& c) {
         return plus(numpy_matmul(real_of(c[0], c[2], c.optional(4)), real_of(c[1], c[3], c.optional(5))),
                     c.optional(6));
       }},
      {"DynamicQuantizeMatMul",
       [](Call& c) {
         return plus(numpy_matmul(rounded_dynamically(c[0]), real_of(c[1], c[2], c.optional(3))), c.optional(4));
       }},
      {"DynamicQuantizeLSTM", dynamic_quantize_lstm},
      {"MatMulNBits", matmul_n_bits, "no `g_idx`"},
      {"GatherBlockQuantized", gather_block_quantized, "gathers along the first axis, with blocks along the last"},
  };
}

}  // namespace ingot::onnx_import
