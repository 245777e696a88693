#include "backends/cpu/text/decoder.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot::cpu {
namespace {

/// Longer runs are no faster, and reach more of the arena.
constexpr int64_t kPrefillTokens = 512;

constexpr int64_t kNoSymbol = -1;

int64_t symbol_named(const Signature& signature, std::string_view name) {
  if (signature.outputs.count > 0 && std::string_view(signature.outputs[0].name) == "embeddings")
    throw Error(Status::invalid, "this model gives embeddings, and cannot write text; run it on its tokens");
  for (int64_t index = 0; index < signature.symbols.count; ++index) {
    if (signature.symbols[index].name == name && signature.outputs.count == 1 &&
        signature.outputs[0].dtype == DType::f32)
      return index;
  }
  if (name == "skip") return kNoSymbol;  // a model for one token at a time has none to skip
  throw Error(Status::invalid,
              "this model cannot write text: that takes a decoder whose length `n` is 1, or not fixed");
}

}  // namespace

Decoder::Decoder(Model& model, int threads)
    : session_(model, threads),
      past_symbol_(symbol_named(model.signature(), "past")),
      skip_symbol_(symbol_named(model.signature(), "skip")),
      context_(model.signature().symbols[past_symbol_].max + 1) {}

int64_t Decoder::reusable(std::span<const int64_t> text) const {
  // The last token is always read, for its logits.
  return std::ranges::mismatch(tokens_, text.first(text.size() - 1)).in1 - tokens_.begin();
}

std::span<const float> Decoder::prefill(std::span<const int64_t> text) {
  tokens_.resize(reusable(text));
  return append(text.subspan(tokens_.size()));
}

std::span<const float> Decoder::append(std::span<const int64_t> tokens) {
  const int64_t most =
      skip_symbol_ == kNoSymbol ? 1 : std::min(kPrefillTokens, session_.signature().symbols[skip_symbol_].max + 1);
  for (int64_t count = 0; !tokens.empty(); tokens = tokens.subspan(count)) {
    count = std::min(std::ssize(tokens), std::max<int64_t>(most, 1));
    session_.set_symbol(past_symbol_, std::ssize(tokens_));
    if (skip_symbol_ != kNoSymbol) session_.set_symbol(skip_symbol_, count - 1);
    const Tensor input = Tensor::of_integers(DType::i64, {count}, tokens.first(count));
    session_.run({&input, 1});
    tokens_.insert(tokens_.end(), tokens.begin(), tokens.begin() + count);
  }
  logits_ = session_.outputs()[0];
  return {logits_.data<float>(), static_cast<size_t>(logits_.count())};
}

}  // namespace ingot::cpu
