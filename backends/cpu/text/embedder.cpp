#include "backends/cpu/text/embedder.h"

#include <cmath>

#include "core/base/error.h"

namespace ingot::cpu {
namespace {

const Signature& embedding_signature(const Model& model) {
  if (!gives_embeddings(model.signature()))
    throw Error(Status::invalid, "this model writes text, and gives no embeddings");
  return model.signature();
}

std::vector<double> pooled(std::span<const float> rows, size_t count, std::string_view pooling) {
  const size_t width = rows.size() / count;
  if (pooling != "mean") rows = pooling == "first" ? rows.first(width) : rows.last(width);
  std::vector<double> mean(width);
  for (size_t i = 0; i < rows.size(); ++i)
    mean[i % width] += rows[i] * static_cast<double>(width) / static_cast<double>(rows.size());
  return mean;
}

}  // namespace

Embedder::Embedder(Model& model, int threads) : signature_(embedding_signature(model)), runner_(model, threads) {}

std::vector<float> Embedder::embed(std::span<const int64_t> tokens, const TextFlags& flags) {
  if (flags.pooling.empty() && signature_.outputs.count < 2)
    throw Error(Status::invalid, "the model does not say how its tokens make one vector; choose with --pooling");
  if (tokens.empty()) throw Error(Status::invalid, "the text has no tokens");
  if (const Symbol* length = symbol_named(signature_, "n"); length != nullptr && std::ssize(tokens) > length->max) {
    throw Error(Status::invalid, "the text has " + std::to_string(tokens.size()) +
                                     " tokens, and the context has room for " + std::to_string(length->max) +
                                     "; split the text");
  }
  runner_.run(tokens);
  const std::vector<double> sums = flags.pooling.empty() ? pooled(runner_.output(1), 1, "first")
                                                         : pooled(runner_.output(0), tokens.size(), flags.pooling);
  double squares = 0;
  for (const double value : sums) squares += value * value;
  if (!std::isfinite(squares)) throw Error(Status::invalid, "the embedding is not finite; the weights may be damaged");
  std::vector<float> result;
  for (const double value : sums)
    result.push_back(static_cast<float>(flags.no_normalize || squares == 0 ? value : value / std::sqrt(squares)));
  return result;
}

}  // namespace ingot::cpu
