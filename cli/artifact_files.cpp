#include "cli/artifact_files.h"

#include <filesystem>

#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/process.h"
#include "frontends/json/model.h"

namespace ingot::cli {

namespace fs = std::filesystem;

ArtifactFiles::ArtifactFiles(const BuildFlags& flags, const std::string& typed)
    : flags_(flags), typed_(typed), output_(typed.empty() ? default_output() : typed) {}

std::string ArtifactFiles::default_output() const {
  const std::string stem = fs::path(flags_.path).stem();
  if (flags_.target == "native") return native::default_name(stem, flags_.build);
  return stem + (is_tosa(flags_.target) ? ".tosa" : "." + flags_.target);
}

std::vector<ArtifactFiles::File> ArtifactFiles::files_for(const std::string& output) const {
  if (flags_.target == "tape") return {{output, Role::tape}};
  if (flags_.target == "json") return {{output, Role::json_model}, {json::weights_path(output), Role::json_weights}};
  if (is_tosa(flags_.target)) return {{output, Role::tosa}, {output + ".json", Role::contract}};
  const Strings paths = native::files_written(output, flags_.build);
  if (flags_.build.emit == "exe") return {{paths[0], Role::native}};
  if (flags_.build.emit != "source") return {{paths[0], Role::native}, {paths[1], Role::source}};
  return {{paths[0], Role::source}, {paths[1], Role::source}, {paths[2], Role::source_weights}};
}

Strings ArtifactFiles::paths() const {
  if (is_stream(output_)) return {output_};
  Strings paths;
  for (const File& file : files_for(output_)) paths.push_back(file.path);
  return paths;
}

void ArtifactFiles::refuse_losses() const {
  if (is_stream(output_)) return;
  const std::vector<File> files = files_for(output_);
  for (const auto& [path, role] : files) {
    if (path == typed_ || !holds_data(path) || was_written_as(role, path, files[0].path)) continue;
    const bool has_own_name = role == Role::source || role == Role::source_weights;
    invalid(
        "{}: the compile would replace this file, which is not as an earlier compile wrote it; give another {}, or "
        "remove it",
        path, has_own_name ? "-o or --prefix" : "name with -o");
  }
  if (files[0].path == output_ && fs::is_symlink(output_)) refuse_parting();
}

/// The artifact goes through a link, and its other files beside the link. Old ones beside its target would not fit it.
void ArtifactFiles::refuse_parting() const {
  const std::vector<File> here = files_for(output_);
  const std::vector<File> there = files_for(link_target(output_));
  for (size_t i = 1; i < here.size(); ++i) {
    if (!holds_data(there[i].path) || is_same_file(here[i].path, there[i].path)) continue;
    if (!was_written_as(there[i].role, there[i].path, there[0].path)) continue;
    invalid("{} is a link to {}, and {} would no longer fit that; give -o {}, or make {} a link too", output_,
            there[0].path, there[i].path, there[0].path, here[i].path);
  }
}

std::string ArtifactFiles::write(const Build& built) const {
  if (is_stream(output_)) return write_to_stream(built);
  refuse_losses();  // again, since a compile may take long
  make_folders(fs::path(output_).parent_path());
  return write_artifact(output_, built, flags_);
}

/// By way of a file, so that a compile that fails writes nothing.
std::string ArtifactFiles::write_to_stream(const Build& built) const {
  const TemporaryFolder scratch;
  const std::string path = scratch.path() / default_output();
  const std::string contents = write_artifact(path, built, flags_);
  const std::vector<File> files = files_for(path);
  // A TOSA graph stands by itself, and --report gives its contract.
  const bool needs_more = files.size() > 1 && files[1].role != Role::contract && fs::exists(files[1].path);
  if (needs_more && !is_same_file(output_, "/dev/null"))
    invalid("{}: this artifact is several files, so it cannot go to a pipe or a device; give -o a name", output_);
  write_file(output_, MappedFile(files[0].path).bytes());
  return contents.substr(0, contents.find("; its contract"));
}

}  // namespace ingot::cli
