#include "frontends/json/frontend.h"

#include "core/compiler/weights.h"
#include "core/json/document.h"
#include "frontends/json/model.h"
#include "frontends/json/safetensors.h"

namespace ingot::json {
namespace {

class JsonFrontend final : public compiler::Frontend {
 public:
  JsonFrontend() : Frontend({.name = "json", .title = "JSON", .takes_new_weights = true}) {}

  [[nodiscard]] bool recognizes(const std::string& path, std::string_view /*start*/) const override {
    // Any amount of white space may come first.
    return looks_like_json(MappedFile(path).bytes()) || lower_case(path).ends_with(".json");
  }

  [[nodiscard]] compiler::ImportedModel import(const compiler::ImportRequest& request,
                                               const compiler::Context& context) const override {
    const auto open_weights = [&](const std::string& path) { return compiler::read_weights(path, context.registry); };
    return {import_file(request.path, request.options, open_weights)};
  }

  [[nodiscard]] std::optional<Bindings> read_weights(const std::string& path,
                                                     std::string_view /*start*/) const override {
    return read_safetensors(path);
  }
};

}  // namespace

std::unique_ptr<compiler::Frontend> make_frontend() { return std::make_unique<JsonFrontend>(); }

}  // namespace ingot::json
