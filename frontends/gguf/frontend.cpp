#include "frontends/gguf/frontend.h"

#include "frontends/gguf/import.h"

namespace ingot::gguf {
namespace {

class GgufFrontend final : public compiler::Frontend {
 public:
  GgufFrontend() : Frontend({.name = "gguf", .title = "GGUF", .takes_context = true}) {}

  [[nodiscard]] bool recognizes(const std::string& /*path*/, std::string_view start) const override {
    return start.starts_with("GGUF");
  }

  [[nodiscard]] compiler::ImportedModel import(const compiler::ImportRequest& request,
                                               const compiler::Context& /*context*/) const override {
    return {import_file(request.path, request.options)};
  }

  [[nodiscard]] std::optional<compiler::Outline> outline(const std::string& path,
                                                         const ImportOptions& options) const override {
    return outline_file(path, options);
  }

  [[nodiscard]] std::optional<Bindings> read_weights(const std::string& path, std::string_view start) const override {
    return recognizes(path, start) ? std::optional(gguf::read_weights(path)) : std::nullopt;
  }

  [[nodiscard]] std::string read_vocabulary(const std::string& path) const override {
    return gguf::read_vocabulary(path);
  }
};

}  // namespace

std::unique_ptr<compiler::Frontend> make_frontend() { return std::make_unique<GgufFrontend>(); }

}  // namespace ingot::gguf
