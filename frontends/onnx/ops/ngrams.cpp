// TfIdfVectorizer, on tokens that are integers.
#include <algorithm>

#include "frontends/onnx/ops/helpers.h"

namespace ingot::onnx_import {
namespace {

/// [rows, grams]: how often each of `grams`, which is [grams, n], occurs in each row, with `gap` from token to token.
Val occurrences(Val rows, Val grams, int64_t gap) {
  const int64_t length = grams.dim(1).value();
  const Dim windows = max(rows.dim(1) - Dim(gap) * (length - 1), 0);
  Vals matches;
  for (int64_t k = 0; k < length; ++k)
    matches.push_back(
        equal(unsqueeze(slice(rows, 1, min(Dim(gap) * k, rows.dim(1) - windows), windows), 2), pick(grams, 1, k)));
  return squeeze(reduce(op::reduce_sum, cast(combined(op::bit_and, matches), DType::f32), {1}), 1);
}

Val count_ngrams(Call& c) {
  constexpr int64_t kMaxSkips = 256;
  if (!c.texts("pool_strings").empty()) unsupported("string tensors are not supported");
  const Val rows = cast(with_rank(c[0], 2), DType::i64);
  const Ints pool = c.ints("pool_int64s");
  const Ints columns = c.ints("ngram_indexes");
  Ints starts = c.ints("ngram_counts");
  starts.push_back(std::ssize(pool));
  const int64_t skips = c.integer("max_skip_count");
  if (skips > kMaxSkips) unsupported("max_skip_count is past the limit of {}", kMaxSkips);
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) >= kNoBound || starts[0] < 0 ||
      !std::ranges::is_sorted(starts))
    invalid("its pool does not fit its counts and indexes");
  const Interval counted{c.integer("min_gram_length"), c.integer("max_gram_length")};
  Vals parts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const int64_t count = (starts[length] - starts[length - 1]) / length;
    if (count == 0) continue;
    const Val grams = c.builder.constant(
        Tensor::of_integers(DType::i64, {count, length}, std::span(pool).subspan(starts[length - 1])));
    Val& total = parts.emplace_back(filled(c.builder, DType::f32, {rows.dim(0), count}, 0));
    for (int64_t gap = 1; length >= counted.min && length <= counted.max && gap <= (length == 1 ? 1 : skips + 1); ++gap)
      total = total + occurrences(rows, grams, gap);
  }
  const int64_t width = std::ranges::max(columns) + 1;
  const Val places = c.builder.constant(Tensor::of_integers(DType::i64, {std::ssize(columns)}, columns));
  Val counts = transpose(scatter(filled(c.builder, DType::f32, {width, rows.dim(0)}, 0), places,
                                 transpose(concat(parts, 1), {1, 0}), Combine::add),
                         {1, 0});
  const std::string mode = c.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") counts = minimum(counts, 1);
  if (const std::optional<Tensor> weights = c.numbers("weights"); weights && mode != "TF")
    counts = counts * c.builder.constant(*weights);
  return c[0].rank() == 2 ? counts : squeeze(counts, 0);
}

}  // namespace

Operators ngram_operators() {
  return {
      {"TfIdfVectorizer", count_ngrams, "tokens are integers; takes time and memory for each token times each n-gram"}};
}

}  // namespace ingot::onnx_import
