// Where a compile's files go, and what they may replace there.
#pragma once

#include "core/compiler/build.h"

namespace ingot::compiler {

/// The model or artifact, then `more`, then what the options name. A folder of samples is listed with its files.
Strings files_read(const InputFile& file, const Options& options, const Registry& registry, const Strings& more);

/// Refuses two outputs of one name, and an output that is one of the files that are `read`, the first of which is the
/// model. Empty names are passed over.
void refuse_clashes(const Strings& written, const Strings& read);

class ArtifactFiles {
 public:
  /// `typed` is the name that the user gave, if any. The default follows from the model's.
  ArtifactFiles(const Target& target, TargetSettings settings, const std::string& model_path, const std::string& typed);

  /// A file, a stream, or a folder.
  [[nodiscard]] const std::string& output() const { return output_; }
  /// The artifact, and the files that belong to it.
  [[nodiscard]] Strings paths() const;

  /// It may replace nothing that is `read`. Under a name that the user did not type, it may replace only what Ingot
  /// wrote in the same role.
  void refuse_losses(const Strings& read) const;
  /// Returns a few words on what is in the artifact.
  [[nodiscard]] std::string write(const Build& built) const;

 private:
  void refuse_foreign_files() const;
  void refuse_parting() const;
  [[nodiscard]] std::string write_to_stream(const Build& built) const;

  const Target& target_;
  TargetSettings settings_;
  std::string default_name_, typed_, output_;
};

}  // namespace ingot::compiler
