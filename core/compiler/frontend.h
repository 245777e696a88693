// What the compiler needs of a model format. Each is implemented in frontends/NAME/frontend.cpp.
#pragma once

#include <set>

#include "core/base/error.h"
#include "core/compiler/contract.h"
#include "core/compiler/outline.h"
#include "core/ir/import.h"

namespace ingot::compiler {

struct Context;

struct FrontendInfo {
  /// Also the extension of its files.
  std::string name;
  /// As messages spell it.
  std::string title;
  /// Its files have no signature, so it gets those that nothing else recognizes.
  bool is_fallback = false;
  /// Whether it reads ImportOptions::context, and ImportOptions::rebind.
  bool takes_context = false, takes_new_weights = false;
  /// Its files come out of a compiler: their sizes are fixed, and the common passes have been run on them.
  bool is_compiled = false;
};

struct ImportRequest {
  std::string path;
  ImportOptions options;
  /// Of a compiled file: take and give its own tensors, and not those of the model that it came from.
  bool infer_only = false;
};

struct ImportedModel : Imported {
  /// The module takes and gives a compiled file's own tensors, so no route applies.
  bool is_bare = false;
  /// What a compiled file's contract says of the module's inputs.
  PortEntries stored_inputs = {};
};

class Frontend {
 public:
  explicit Frontend(FrontendInfo info) : info_(std::move(info)) {}
  virtual ~Frontend() = default;

  [[nodiscard]] const FrontendInfo& info() const { return info_; }

  /// `start` is the file's first few bytes.
  [[nodiscard]] virtual bool recognizes(const std::string& /*path*/, std::string_view /*start*/) const { return false; }
  [[nodiscard]] virtual ImportedModel import(const ImportRequest& request, const Context& context) const = 0;

  /// The model in its own terms, also where import() refuses it. Nothing if the imported module shows it as well.
  [[nodiscard]] virtual std::optional<Outline> outline(const std::string& /*path*/,
                                                       const ImportOptions& /*options*/) const {
    return std::nullopt;
  }
  /// The tensors of a file of weights, if it is in this frontend's format for them.
  [[nodiscard]] virtual std::optional<Bindings> read_weights(const std::string& /*path*/,
                                                             std::string_view /*start*/) const {
    return std::nullopt;
  }
  /// A language model's tokenizer, as Module::vocabulary holds it.
  [[nodiscard]] virtual std::string read_vocabulary(const std::string& path) const {
    throw Error(Status::invalid, path + ": a " + info_.title + " model has no tokenizer");
  }
  /// Where a compiled file's contract lies, if it has one.
  [[nodiscard]] virtual std::optional<std::string> contract_file(const std::string& /*path*/) const {
    return std::nullopt;
  }
  /// The last values on the way to `outputs` that can be computed without the `blocked` nodes, as names for
  /// ImportOptions::outputs. Nothing if the frontend cannot tell.
  [[nodiscard]] virtual std::optional<Strings> values_before(const std::string& /*path*/,
                                                             const std::set<std::string>& /*blocked*/,
                                                             const Strings& /*outputs*/) const {
    return std::nullopt;
  }

 private:
  FrontendInfo info_;
};

}  // namespace ingot::compiler
