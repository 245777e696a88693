// The frontends and targets that a compile may use. The compiler names none itself; builtin/registry.cpp lists Ingot's.
#pragma once

#include "core/compiler/diagnostics.h"
#include "core/compiler/frontend.h"
#include "core/compiler/target.h"

namespace ingot::compiler {

/// A file whose kind has been decided. It is a model, an artifact, or both.
struct InputFile {
  std::string path;
  /// Null unless it is a model.
  const Frontend* frontend = nullptr;
  /// The targets that write such files.
  std::vector<const Target*> makers = {};

  [[nodiscard]] bool is_model() const { return frontend != nullptr; }
  [[nodiscard]] bool is_compiled_model() const { return is_model() && frontend->info().is_compiled; }
  [[nodiscard]] bool is_artifact_of(const Target& target) const;
};

/// Enough of a file's start to tell its kind. It is read and not mapped, since a mapping fails if the file is being
/// overwritten just now.
std::string signature_bytes(const std::string& path);

class Registry {
 public:
  /// Files are offered to them in the order in which they were added.
  void add(std::unique_ptr<Frontend> frontend);
  void add(std::unique_ptr<Target> target);

  /// The target that runs models on this machine: for `run`, and for the samples of a lossy compile.
  std::string host;
  /// Compiles a module for the host, after the common passes.
  std::function<quant::Runner(const Module&)> make_runner;

  [[nodiscard]] const std::vector<std::unique_ptr<Frontend>>& frontends() const { return frontends_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Target>>& targets() const { return targets_; }

  /// By name, or a target also by an alias. Null if there is none.
  [[nodiscard]] const Frontend* find_frontend(std::string_view name) const;
  [[nodiscard]] const Target* find_target(std::string_view name) const;
  /// An empty name stands for the host. Refuses an unknown one.
  [[nodiscard]] const Target& target(const std::string& name) const;
  /// The names of the targets for which `holds`.
  [[nodiscard]] Strings targets_where(const std::function<bool(const Target&)>& holds) const;

  /// By content. Refuses what is clearly neither a model nor an artifact.
  [[nodiscard]] InputFile identify(const std::string& path) const;

 private:
  std::vector<std::unique_ptr<Frontend>> frontends_;
  std::vector<std::unique_ptr<Target>> targets_;
};

/// What every call into the compiler is handed.
struct Context {
  const Registry& registry;
  Diagnostics& diagnostics;
};

}  // namespace ingot::compiler
