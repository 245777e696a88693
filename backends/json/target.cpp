#include "backends/json/target.h"

#include <fmt/core.h>

#include "core/compiler/job.h"
#include "frontends/json/written.h"

namespace ingot::json {
namespace {

class LoweredJson final : public compiler::Lowered {
 public:
  explicit LoweredJson(Module module) : module_(std::move(module)) {}

  [[nodiscard]] std::string write(const std::string& output, const compiler::Contract& /*contract*/) const override {
    write_model(output, module_);
    return fmt::format("{} nodes", node_count(*module_.program));
  }

 private:
  Module module_;
};

class JsonTarget final : public compiler::Target {
 public:
  JsonTarget() : Target({.name = "json", .extension = ".json", .frontend = "json"}) {}

  [[nodiscard]] std::unique_ptr<compiler::Lowered> lower(compiler::Job& job) const override {
    return std::make_unique<LoweredJson>(job.with_stages(job.model()));
  }

  [[nodiscard]] std::vector<compiler::ArtifactFile> files(const std::string& output,
                                                          const compiler::TargetSettings& /*settings*/) const override {
    return {{output, [output] { return is_as_written(output); }},
            {weights_path(output), [output] { return are_weights_as_written(output); }}};
  }
};

}  // namespace

std::unique_ptr<compiler::Target> make_target() { return std::make_unique<JsonTarget>(); }

}  // namespace ingot::json
