// What the kernels of language models take. fields.h says how these structs work.
#pragma once

#include "backends/cpu/kernels/fields.h"
#include "core/base/block_format.h"

namespace ingot::cpu {

/// Packed weights and rounded activations are cut along their depth into chunks of this many.
inline constexpr int64_t kChunkDepth = kLongestBlock;
inline constexpr int64_t kGroupDepth = 32;
/// A panel's f32 scales and then its zero points, for one group.
inline constexpr int64_t kZeroPointGroupBytes = kPanelColumns * 5;

/// A chunk of one row of activations, as i8 with a scale for each 32.
struct RoundedChunk {
  int32_t words[kChunkDepth / 4];
  float scales[kChunkDepth / kGroupDepth];
  /// For each of the weights' groups, what its offset adds to the integer sum; or else, as a float's bits,
  /// what its minimum is multiplied by.
  int32_t corrections[16];
};

/// The BlockFormat in a field. It searches, because a symbolic size cannot be cast.
template <class I>
const BlockInfo& block_info(const I& format) {
  int known = 0;
  while (known < kBlockFormatCount - 1 && format != known) ++known;
  return kBlockFormats[known];
}

inline const BlockInfo& block_info(int64_t format) { return kBlockFormats[min(max(format, 0), kBlockFormatCount - 1)]; }

inline bool holds_whole_blocks(int64_t format, int64_t depth) {
  return depth % (block_info(format).is_float() ? 1 : max(block_info(format).length, kGroupDepth)) == 0;
}

/// A chunk of a panel starts with its codes. A step is four codes of each column, and 8 steps take `bits` cache lines:
/// first the lines of the codes' low 2, 4 or 8 bits, then those of the rest. In a plane of w bits, step s is in line
/// s % w, shifted by s / w × w. Then come the scales and minima of all columns, as BlockParts has them, group by group.
/// Floats are a step of one for each column.
template <class I>
constexpr I chunk_bytes(const BlockInfo& format, const I& depth) {
  const int64_t factors = (format.has_minimum ? 2 : 1) * kPanelColumns;
  const I groups = ceil_div(depth, format.group);
  if (format.is_float()) return round_up(depth * format.bytes * kPanelColumns, kCacheLine);
  if (format.has_zero_points())
    return ceil_div(depth, kGroupDepth) * format.bits * kCacheLine +
           round_up(groups * kZeroPointGroupBytes, kCacheLine);
  return ceil_div(depth, kGroupDepth) * format.bits * kCacheLine + (format.has_two_levels()
                                                                        ? min(depth, 1) * kCacheLine + groups * factors
                                                                        : round_up(groups * factors * 2, kCacheLine));
}

constexpr int low_bits(const BlockInfo& format) { return format.bits == 8 ? 8 : format.bits >= 4 ? 4 : 2; }

template <class I>
I panel_bytes(const I& format, const I& depth) {
  const I whole = ceil_div(depth + 1, kChunkDepth) - 1;
  return whole * chunk_bytes(block_info(format), kChunkDepth) +
         chunk_bytes<I>(block_info(format), depth - whole * kChunkDepth);
}

/// The size of RoundedChunks laid out as [chunk, row]. Spare rows follow, because products read whole register tiles.
template <class I>
I rounded_bytes(const I& rows, const I& depth) {
  return (ceil_div(depth, kChunkDepth) * rows + kMaxTileRows) * int64_t{sizeof(RoundedChunk)};
}

/// Enough for a chunk of a block's weights as floats.
inline constexpr int64_t kExpandedBytes = kChunkDepth * kBlockColumns * 4;

/// Quantizes activations to RoundedChunks, for products with weights of `format`.
template <class I>
struct RoundRowsParams {
  INGOT_FIELDS(format, rows, depth)
  static constexpr Operand kOperands[] = {{"result"}, {"input"}};
  I work() const { return rows; }
  I cost() const { return rows * depth; }
  std::array<I, 2> footprint() const { return {rounded_bytes(rows, depth), rows * depth * 4}; }
  bool is_valid() const { return holds_whole_blocks(format, depth) && !block_info(format).is_float(); }
};

/// A product with GGUF weights. Its program stores the result. The input comes from round_rows, unless the weights are
/// floats or it `is_exact`. Where `experts` is not 0, the weights are that many matrices, and an i64 for each row
/// chooses one.
template <class I>
struct BlockProductParams {
  INGOT_FIELDS(format, rows, depth, columns, block_rows, experts = 0, is_exact = 0)
  static constexpr Operand kOperands[] = {{"input"}, {"weights", Layout::block_panels}, {"choices"}};
  /// Narrow for one row, so that threads get even shares.
  I block_columns() const { return min(rows + 1, kBlockColumns / kPanelColumns) * kPanelColumns; }
  I matrix_bytes() const { return ceil_div(columns, kPanelColumns) * panel_bytes(format, depth); }
  I work() const { return ceil_div(rows, block_rows) * ceil_div(columns, block_columns()); }
  I cost() const { return ceil_div((rows + max(min(rows, experts), 1) * 16) * depth * columns, 64); }
  I scratch() const { return kExpandedBytes + (block_rows + kMaxTileRows) * kBlockColumns * 4; }
  std::array<I, 3> footprint() const {
    return {block_info(format).is_float() || is_exact != 0 ? rows * depth * 4 : rounded_bytes(rows, depth),
            matrix_bytes() * max(experts, 1), min(experts, 1) * rows * 8};
  }
  std::array<I, 3> space() const { return {1, rows, columns}; }
  bool is_valid() const {
    return holds_whole_blocks(format, depth) && block_rows > 0 && (is_exact == 0 || block_info(format).can_be_exact());
  }
};

/// Decodes columns of the weights of a block product, by i64 indices.
template <class I>
struct BlockGatherParams {
  INGOT_FIELDS(format, count, depth, columns)
  static constexpr Operand kOperands[] = {{"result"}, {"weights", Layout::block_panels}, {"indices"}};
  I work() const { return count; }
  I cost() const { return count * depth * 4; }
  I scratch() const { return kExpandedBytes; }
  std::array<I, 3> footprint() const {
    return {count * depth * 4, ceil_div(columns, kPanelColumns) * panel_bytes(format, depth), count * 8};
  }
  bool is_valid() const { return holds_whole_blocks(format, depth); }
};

/// Rotates the first 2 × `half` elements of each head, and copies the `rest`.
template <class I>
struct RopeParams {
  INGOT_FIELDS(tokens, heads, half, rest)
  static constexpr Operand kOperands[] = {{"result"}, {"input"}, {"cosines"}, {"sines"}};
  I work() const { return tokens; }
  I cost() const { return ceil_div(tokens * heads * (half + rest), 2); }
  std::array<I, 4> footprint() const {
    const I bytes = tokens * heads * (half * 2 + rest) * 4;
    return {bytes, bytes, tokens * half * 4, tokens * half * 4};
  }
};

inline constexpr int64_t kPageTokens = 256;
/// Causal attention takes this many queries through the keys together.
inline constexpr int64_t kCausalRows = 96;

/// A cache is a list of pages, so it can grow at its end. A page has a stretch of tokens: for each head their keys and
/// then their values, both in panels for multiply().
template <class I>
struct CacheLayout {
  I page_tokens, key_heads, depth, value_depth, is_half;
  /// If not 0, there are this many pages, and each is used again in its turn.
  I ring;
  I line_bytes() const { return is_half != 0 ? kCacheLine / 2 : kCacheLine; }
  I key_bytes() const { return depth * ceil_div(page_tokens, kPanelColumns) * line_bytes(); }
  // The extra line keeps the panels from sharing cache sets.
  I value_panel_bytes() const { return (page_tokens + 1) * line_bytes(); }
  I head_bytes() const { return key_bytes() + ceil_div(value_depth, kPanelColumns) * value_panel_bytes(); }
  I bytes(const I& tokens) const {
    const I pages = ceil_div(tokens, page_tokens);
    return (ring != 0 ? min(pages, ring) : pages) * key_heads * head_bytes();
  }
  /// Where a head's part of the page with that token starts.
  I head_start(const I& token, const I& head) const {
    const I page = token / page_tokens;
    return ((ring != 0 ? page % ring : page) * key_heads + head) * head_bytes();
  }
};

/// Unless it `is_paged`, a cache is one page for the whole context.
template <class Params>
auto cache_of(const Params& p) {
  using I = decltype(p.tokens);
  const I page = p.is_paged != 0 ? I(kPageTokens) : max(max(p.context, p.past + p.tokens), 1);
  return CacheLayout<I>{page, p.key_heads, p.depth, p.value_depth, p.is_half, p.ring};
}

/// Adds keys and values, which have the cache's type, to a cache.
template <class I>
struct RememberParams {
  INGOT_FIELDS(tokens, past, context, key_heads, depth, value_depth, is_paged = 0, is_half = 0, ring = 0)
  static constexpr Operand kOperands[] = {{"cache"}, {"keys"}, {"values"}};
  I work() const { return key_heads; }
  I cost() const { return tokens * key_heads * depth * 2; }
  std::array<I, 3> footprint() const {
    const I row_bytes = tokens * key_heads * (is_half != 0 ? 2 : 4);
    return {cache_of(*this).bytes(past + tokens), row_bytes * depth, row_bytes * value_depth};
  }
};

/// Causal attention over a cache that `remember` has filled. `scale` and `cap` are the bits of floats.
template <class I>
struct CachedAttentionParams {
  INGOT_FIELDS(tokens, past, context, key_heads, depth, value_depth, group, window, scale, cap = 0, has_sinks = 0,
               is_paged = 0, is_half = 0, ring = 0)
  static constexpr Operand kOperands[] = {{"result"}, {"queries"}, {"cache"}, {"sinks"}};
  I work() const { return key_heads * ceil_div(tokens * group, kCausalRows); }
  I cost() const { return ceil_div(key_heads * (tokens * group + 16) * (past + tokens) * (depth + value_depth), 16); }
  I key_floats() const { return depth * kPageTokens; }
  I value_floats() const { return round_up(value_depth, kPanelColumns) * (kPageTokens + 1); }
  I scratch() const {
    return (key_floats() + value_floats() + kAttentionRows * kPageTokens + kCausalRows * (depth + value_depth)) * 4;
  }
  std::array<I, 4> footprint() const {
    const I rows = tokens * key_heads * group;
    return {rows * value_depth * 4, rows * depth * 4, cache_of(*this).bytes(past + tokens),
            min(has_sinks, 1) * key_heads * group * 4};
  }
  bool is_valid() const { return window > 0; }
};

/// The IR's delta_rule. It updates the memory in place, and its program stores the results.
template <class I>
struct DeltaRuleParams {
  INGOT_FIELDS(tokens, heads, key_heads, depth, value_depth)
  static constexpr Operand kOperands[] = {{"memory"}, {"queries"}, {"keys"}, {"values"}, {"decays"}, {"rates"}};
  I work() const { return heads * ceil_div(value_depth, kBlockColumns); }
  I cost() const { return ceil_div(tokens * heads * depth * value_depth, 4); }
  I scratch() const { return kAttentionRows * kBlockColumns * 4; }
  std::array<I, 6> footprint() const {
    const I keys = tokens * key_heads * depth * 4;
    return {heads * depth * value_depth * 4,
            keys,
            keys,
            tokens * heads * value_depth * 4,
            tokens * heads * 4,
            tokens * heads * 4};
  }
  std::array<I, 3> space() const { return {1, tokens, heads * value_depth}; }
  bool is_valid() const { return key_heads > 0; }
};

}  // namespace ingot::cpu
