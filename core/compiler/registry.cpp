#include "core/compiler/registry.h"

#include <algorithm>
#include <filesystem>

#include "core/base/file.h"
#include "core/base/tensor_file.h"
#include "core/support/fail.h"
#include "core/support/npz.h"

namespace ingot::compiler {

bool InputFile::is_artifact_of(const Target& target) const { return std::ranges::count(makers, &target) > 0; }

std::string signature_bytes(const std::string& path) { return file_start(path, 64); }

void Registry::add(std::unique_ptr<Frontend> frontend) {
  if (find_frontend(frontend->info().name) != nullptr) bug("two frontends are named {}", frontend->info().name);
  frontends_.push_back(std::move(frontend));
}

void Registry::add(std::unique_ptr<Target> target) {
  if (find_target(target->info().name) != nullptr) bug("two targets are named {}", target->info().name);
  targets_.push_back(std::move(target));
}

const Frontend* Registry::find_frontend(std::string_view name) const {
  for (const auto& frontend : frontends_) {
    if (frontend->info().name == name) return frontend.get();
  }
  return nullptr;
}

const Target* Registry::find_target(std::string_view name) const {
  for (const auto& each : targets_) {
    if (each->info().name == name || std::ranges::count(each->info().aliases, name) > 0) return each.get();
  }
  return nullptr;
}

const Target& Registry::target(const std::string& name) const {
  if (const Target* found = find_target(name.empty() ? host : name)) return *found;
  invalid("no target is named {}; the targets are: {}", display(name),
          join(targets_where([](const Target&) { return true; })));
}

Strings Registry::targets_where(const std::function<bool(const Target&)>& holds) const {
  Strings names;
  for (const auto& each : targets_) {
    if (holds(*each)) names.push_back(each->info().name);
  }
  return names;
}

InputFile Registry::identify(const std::string& path) const {
  InputFile file{path};
  std::error_code unreadable;
  for (const auto& each : targets_) {
    if (std::filesystem::is_directory(path, unreadable) && each->recognizes(path, ""))
      file.makers.push_back(each.get());
  }
  if (!file.makers.empty()) return file;
  const std::string start = signature_bytes(path);
  for (const auto& each : targets_) {
    if (each->recognizes(path, start)) file.makers.push_back(each.get());
  }
  if (!file.makers.empty()) {
    file.frontend = find_frontend(file.makers[0]->info().frontend);
    return file;
  }
  if (is_npy(start)) invalid("{}: expected a model, found a NumPy array", path);
  if (is_zip(start))
    invalid("{}: expected a model, found a zip archive; a PyTorch checkpoint must be exported to ONNX", path);
  for (const auto& frontend : frontends_) {
    if (frontend->recognizes(path, start)) return {path, frontend.get()};
    if (frontend->info().is_fallback) file.frontend = frontend.get();
  }
  if (!file.is_model()) invalid("{}: this is no model or artifact of a known kind", path);
  return file;
}

}  // namespace ingot::compiler
