#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backends/cpu/library/instance.h"

namespace ingot::cpu {

/// An instance of a model whose one input is a list of tokens. Its errors are exceptions.
class TokenRunner {
 public:
  /// 0 threads are all that are available.
  TokenRunner(Model& model, int threads);

  void set_dim(const char* name, int64_t value);
  void run(std::span<const int64_t> tokens);
  /// Of the last run. It holds until the next.
  [[nodiscard]] std::span<const float> output(size_t index) const { return outputs_[index]; }

 private:
  void require(int status) const;

  std::unique_ptr<Instance, void (*)(Instance*)> instance_;
  std::vector<std::vector<float>> outputs_;
};

/// Null if the model has no such dimension.
const Symbol* symbol_named(const Signature& signature, std::string_view name);
int64_t most_tokens_in_a_run(const Signature& signature);
bool gives_embeddings(const Signature& signature);

}  // namespace ingot::cpu
