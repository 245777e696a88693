// The files that Hugging Face's libraries keep beside a model: its tokenizer, its chat template and its configs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ingot::gguf {

class ModelFolder {
 public:
  /// They lie beside the model, or one folder up if it is in one named `onnx`.
  explicit ModelFolder(const std::string& model_path);

  [[nodiscard]] bool has_tokenizer() const { return exists(folder_ / "tokenizer.json"); }
  [[nodiscard]] bool states_context() const { return stated_context().has_value(); }
  /// 4,096 unless a config states it.
  [[nodiscard]] int64_t trained_context() const;
  /// As Module::vocabulary holds it.
  [[nodiscard]] std::string vocabulary(std::optional<int64_t> context) const;
  /// Those that exist, of the ones that it reads.
  [[nodiscard]] std::vector<std::string> files() const;

 private:
  [[nodiscard]] std::optional<int64_t> stated_context() const;

  std::filesystem::path folder_;
};

}  // namespace ingot::gguf
