#include "backends/cpu/text/token_runner.h"

#include <algorithm>

#include "core/base/error.h"

namespace ingot::cpu {

TokenRunner::TokenRunner(Model& model, int threads)
    : instance_(create_instance(model, threads), destroy_instance), outputs_(model.signature().outputs.count) {
  if (instance_ == nullptr)
    throw Error(Status::invalid, "there is too little memory, or the number of threads is out of range");
}

void TokenRunner::require(int status) const {
  if (status != 0) throw Error(Status::invalid, instance_->error());
}

void TokenRunner::set_dim(const char* name, int64_t value) { require(instance_->set_dim(name, value)); }

void TokenRunner::run(std::span<const int64_t> tokens) {
  const int64_t count = std::ssize(tokens);
  require(instance_->set_input_shape(0, &count, 1));
  const Span input{const_cast<int64_t*>(tokens.data()), tokens.size_bytes()};
  require(instance_->compute(&input));
  std::vector<Span> places;
  for (std::vector<float>& output : outputs_) {
    output.resize(instance_->output_bytes(static_cast<int>(places.size())) / sizeof(float));
    places.push_back({output.data(), output.size() * sizeof(float)});
  }
  require(instance_->read_outputs(places.data()));
}

const Symbol* symbol_named(const Signature& signature, std::string_view name) {
  const Symbol* found = std::find_if(signature.symbols.begin(), signature.symbols.end(),
                                     [&](const Symbol& each) { return each.name == name; });
  return found != signature.symbols.end() ? found : nullptr;
}

int64_t most_tokens_in_a_run(const Signature& signature) {
  return symbol_named(signature, "n") != nullptr ? symbol_named(signature, "n")->max : 1;
}

bool gives_embeddings(const Signature& signature) {
  return signature.outputs.count > 0 && std::string_view(signature.outputs[0].name) == "embeddings";
}

}  // namespace ingot::cpu
