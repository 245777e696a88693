// Where a compile's files go, and what they may replace there.
#pragma once

#include "cli/build.h"
#include "cli/ownership.h"

namespace ingot::cli {

class ArtifactFiles {
 public:
  /// `typed` is what -o gave, if anything.
  ArtifactFiles(const BuildFlags& flags, const std::string& typed);

  /// A file, a stream, or the folder of --emit source.
  [[nodiscard]] const std::string& output() const { return output_; }
  /// The artifact, and the files that belong to it.
  [[nodiscard]] Strings paths() const;

  /// Under a name that the user did not type, only what Ingot wrote in the same role may be replaced.
  void refuse_losses() const;
  /// Returns a few words on what is in the artifact.
  [[nodiscard]] std::string write(const Build& built) const;

 private:
  struct File {
    std::string path;
    Role role;
  };

  [[nodiscard]] std::string default_output() const;
  [[nodiscard]] std::vector<File> files_for(const std::string& output) const;
  void refuse_parting() const;
  [[nodiscard]] std::string write_to_stream(const Build& built) const;

  const BuildFlags& flags_;
  std::string typed_, output_;
};

}  // namespace ingot::cli
