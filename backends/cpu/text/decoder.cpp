#include "backends/cpu/text/decoder.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot::cpu {
namespace {

/// Longer runs are no faster, and reach more of the arena.
constexpr int64_t kPrefillTokens = 512;

int64_t most_past(const Signature& signature) {
  if (gives_embeddings(signature))
    throw Error(Status::invalid, "this model gives embeddings, and cannot write text; use `ingot embed`");
  if (symbol_named(signature, "past") == nullptr || signature.inputs.count != 1 || signature.outputs.count != 1 ||
      signature.outputs[0].dtype != DType::f32) {
    throw Error(Status::invalid,
                "this model cannot write text: that takes a decoder whose length `n` is 1, or not fixed");
  }
  return symbol_named(signature, "past")->max;
}

}  // namespace

Decoder::Decoder(Model& model, const text::Metadata& vocabulary, int threads)
    : context_(vocabulary.integer(text::kContextKey, most_past(model.signature()) + 1)),
      most_rewind_(vocabulary.integer(text::kRewindKey, context_)),
      most_in_a_run_(std::clamp<int64_t>(most_tokens_in_a_run(model.signature()), 1, kPrefillTokens)),
      skips_(symbol_named(model.signature(), "skip") != nullptr),
      runner_(model, threads) {}

int64_t Decoder::reusable(std::span<const int64_t> text) const {
  // The last token is always read, for its logits.
  const int64_t shared = std::ranges::mismatch(tokens_, text.first(text.size() - 1)).in1 - tokens_.begin();
  return furthest_ - shared <= most_rewind_ ? shared : 0;
}

std::span<const float> Decoder::prefill(std::span<const int64_t> text) {
  tokens_.resize(reusable(text));
  return append(text.subspan(tokens_.size()));
}

std::span<const float> Decoder::append(std::span<const int64_t> tokens) {
  for (int64_t count = 0; !tokens.empty(); tokens = tokens.subspan(count)) {
    count = std::min(std::ssize(tokens), skips_ ? most_in_a_run_ : 1);
    furthest_ = std::max(tokens_.empty() ? 0 : furthest_, std::ssize(tokens_) + count);
    runner_.set_dim("past", std::ssize(tokens_));
    if (skips_) runner_.set_dim("skip", count - 1);
    runner_.run(tokens.first(count));
    tokens_.insert(tokens_.end(), tokens.begin(), tokens.begin() + count);
  }
  return runner_.output(0);
}

}  // namespace ingot::cpu
