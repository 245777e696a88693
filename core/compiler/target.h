// What the compiler needs of a target. Each is implemented in backends/NAME/target.cpp, and no code outside that folder
// tests its name: it asks TargetInfo. tests/compiler/toy_target.h is a short example.
#pragma once

#include <functional>
#include <memory>

#include "core/compiler/contract.h"
#include "core/compiler/obstacle.h"
#include "core/compiler/options.h"
#include "core/compiler/program.h"

namespace ingot::compiler {

class Job;
struct Context;

/// An option that a target declares for itself. The command line, configs and completions get it from here.
struct TargetOption {
  /// When it takes effect, which decides the commands that offer it.
  enum class Stage { lowering, building, packaging };

  std::string name;
  Stage stage = Stage::lowering;
  /// The heading that it stands under in --help.
  std::string heading;
  std::string help;
  /// If there are none, it takes any text, for which `placeholder` stands in --help.
  Strings choices = {};
  std::string placeholder = {};
  bool is_list = false;
  /// A value that means the same as none.
  std::string default_value = {};
  /// False for one that only locates a tool. It stays out of the contract and the options hash.
  bool describes_artifact = true;
  /// If set, it applies only where that other option, declared before it, has that value.
  std::pair<std::string, std::string> only_with = {};
};

struct TargetInfo {
  std::string name;
  Strings aliases = {};
  /// Of its artifacts, with the dot.
  std::string extension = {};
  /// The frontend that reads its artifacts, if they are models too.
  std::string frontend = {};
  /// The first is the default.
  std::vector<Precision> precisions = {Precision::f32};
  bool takes_op_precisions = false;
  /// It fuses nodes into kernels over one arena, so --fusion, --max-arena and a golden case's expected.ir apply.
  bool plans_kernels = false;
  bool needs_static_shapes = false;
  /// If not, only float values can be compared with the model's.
  bool keeps_integer_types = true;
  /// It chooses scales for float outputs, so --output-dtype may ask for them as integers.
  bool quantizes_outputs = false;
  /// Its last pass, if that changes the layout of the inputs and outputs.
  std::string relayout_pass = {};
  /// It evaluates the model as it is, and has no artifact. Other targets are compared with it.
  bool is_reference = false;
  /// What takes the time when its artifact is written.
  std::string writing = "writing the artifact";
  std::vector<TargetOption> options = {};
};

/// One of the files of an artifact.
struct ArtifactFile {
  std::string path;
  /// Whether the file that is there now is one that an earlier compile wrote in the same role.
  std::function<bool()> was_written_by_ingot;
  /// The artifact is whole without it, and --report gives the same.
  bool is_contract = false;
  /// For the advice "give another …".
  std::string renamed_by = "name with -o";
};

/// A text that --dump-ir can print after the last pass.
struct Listing {
  std::string stage;
  std::function<std::string()> text;
  /// What starts a comment in it.
  std::string comment = "#";
};

/// What a target has made of a model, in memory.
class Lowered {
 public:
  virtual ~Lowered() = default;

  /// Writes Target::files(`output`), and returns a few words on what is in them. By default it refuses.
  [[nodiscard]] virtual std::string write(const std::string& output, const Contract& contract) const;
  /// Runs it without a file. The registry's host and reference can; by default it refuses.
  [[nodiscard]] virtual std::unique_ptr<Program> start() const;
  /// Null if it has no instructions.
  [[nodiscard]] virtual std::unique_ptr<PlanView> plan() const { return nullptr; }
  [[nodiscard]] virtual std::vector<Listing> listings() const { return {}; }
};

/// A compiled model that has been opened.
struct Artifact {
  Contract contract;
  /// The contract as the file has it, with any fields of later versions. Empty if it has none.
  std::string stored_contract = {};
  /// From Target::inspect(), if it has instructions.
  std::shared_ptr<const PlanView> plan = {};
  /// From Target::load().
  std::shared_ptr<Program> program = {};
};

class Target {
 public:
  explicit Target(TargetInfo info) : info_(std::move(info)) {}
  virtual ~Target() = default;

  [[nodiscard]] const TargetInfo& info() const { return info_; }

  /// The passes that lower() may run and that --passes may name. Empty if it runs none.
  [[nodiscard]] virtual Pipeline pipeline() const { return {}; }
  /// Refuses values of its own options that do not go together.
  virtual void check(const TargetSettings& /*settings*/) const {}
  /// Whether its artifact is a program that people run, and to which they would type text.
  [[nodiscard]] virtual bool makes_program(const TargetSettings& /*settings*/) const { return false; }
  /// What lower() would refuse, found without samples. Nothing if the target does not look ahead.
  [[nodiscard]] virtual std::optional<std::vector<Obstacle>> obstacles(Job& /*job*/) const { return std::nullopt; }
  /// Must call one of Job::with_stages() and Job::leave_stages_to_caller().
  [[nodiscard]] virtual std::unique_ptr<Lowered> lower(Job& job) const = 0;

  [[nodiscard]] virtual std::string default_output(const std::string& stem, const TargetSettings& settings) const;
  /// The principal file comes first. By default there is one, which recognizes() knows.
  [[nodiscard]] virtual std::vector<ArtifactFile> files(const std::string& output,
                                                        const TargetSettings& settings) const;

  /// Whether this is one of its artifacts. `start` is the file's first few bytes, and empty for a folder.
  [[nodiscard]] virtual bool recognizes(const std::string& /*path*/, std::string_view /*start*/) const { return false; }
  /// Whether this text file belongs to one of its artifacts, so that no report may replace it.
  [[nodiscard]] virtual bool owns_text_file(const std::string& /*path*/) const { return false; }
  /// With `settings`, it refuses an artifact that does not keep to them. By default it is load().
  [[nodiscard]] virtual Artifact inspect(const std::string& path, const TargetSettings* settings,
                                         const Context& context) const;
  /// By default the artifact is read by TargetInfo::frontend, and compiled for the registry's host.
  [[nodiscard]] virtual Artifact load(const std::string& path, const Context& context) const;

 private:
  TargetInfo info_;
};

/// Whether some product is to be computed in integers, and whether the result has less precision than the model.
bool quantizes(const TargetInfo& target, const PrecisionOptions& options);
bool is_lossy(const TargetInfo& target, const PrecisionOptions& options);
/// The lowest precision that is in use, counting int4 as int8.
Precision precision_of(const TargetInfo& target, const PrecisionOptions& options);

}  // namespace ingot::compiler
