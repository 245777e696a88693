#include "core/compiler/artifact_files.h"

#include <filesystem>

#include "core/base/file.h"
#include "core/support/fail.h"
#include "core/support/process.h"

namespace ingot::compiler {

namespace fs = std::filesystem;

Strings files_read(const InputFile& file, const Options& options, const Registry& registry, const Strings& more) {
  Strings files{file.path};
  if (const auto contract = file.is_model() ? file.frontend->contract_file(file.path) : std::nullopt)
    files.push_back(*contract);
  files.insert(files.end(), more.begin(), more.end());
  files.insert(files.end(), {options.route.labels_file, options.route.anchors_file});
  std::erase(files, "");
  const bool is_lossy_compile = is_lossy(registry.target(options.target).info(), options.precision);
  for (const std::string& place : sample_places(file.path, options.samples, is_lossy_compile)) {
    files.push_back(place);
    if (!fs::is_directory(place)) continue;
    const std::set<fs::path> sorted(
        fs::recursive_directory_iterator(place, fs::directory_options::follow_directory_symlink), {});
    for (const fs::path& path : sorted) {
      if (fs::exists(path)) files.push_back(path);
    }
  }
  return files;
}

void refuse_clashes(const Strings& written, const Strings& read) {
  std::set<fs::path> places;
  for (const std::string& path : written) {
    if (path.empty() || is_same_file(path, "/dev/null")) continue;
    const fs::path target = fs::absolute(link_target(path));
    if (!places.insert(fs::weakly_canonical(target.parent_path()) / target.filename()).second)
      invalid("{}: two outputs have this name", path);
    for (const std::string& input : read) {
      if (is_same_file(path, input))
        invalid("{}: the output would replace {}; name another", path,
                input == read[0] ? "the model" : "a file that the command reads");
    }
  }
}

ArtifactFiles::ArtifactFiles(const Target& target, TargetSettings settings, const std::string& model_path,
                             const std::string& typed)
    : target_(target),
      settings_(std::move(settings)),
      default_name_(target.default_output(fs::path(model_path).stem(), settings_)),
      typed_(typed),
      output_(typed.empty() ? default_name_ : typed) {}

Strings ArtifactFiles::paths() const {
  if (is_stream(output_)) return {output_};
  Strings paths;
  for (const ArtifactFile& file : target_.files(output_, settings_)) paths.push_back(file.path);
  return paths;
}

void ArtifactFiles::refuse_losses(const Strings& read) const {
  if (const std::string first = paths().at(0); first == typed_ && (first.ends_with('/') || fs::is_directory(first))) {
    invalid("{}: cannot write: it is a folder, and this artifact is a file; give its name, as in -o {}", first,
            (fs::path(first) / default_name_).string());
  }
  refuse_clashes(paths(), read);
  if (!is_stream(output_)) refuse_foreign_files();
}

void ArtifactFiles::refuse_foreign_files() const {
  const std::vector<ArtifactFile> files = target_.files(output_, settings_);
  for (const ArtifactFile& file : files) {
    if (file.path == typed_ || !holds_data(file.path) || file.was_written_by_ingot()) continue;
    invalid(
        "{}: the compile would replace this file, which is not as an earlier compile wrote it; give another {}, or "
        "remove it",
        file.path, file.renamed_by);
  }
  if (files.at(0).path == output_ && fs::is_symlink(output_)) refuse_parting();
}

/// The artifact goes through a link, and its other files beside the link. Old ones beside its target would not fit it.
void ArtifactFiles::refuse_parting() const {
  const std::vector<ArtifactFile> here = target_.files(output_, settings_);
  const std::vector<ArtifactFile> there = target_.files(link_target(output_), settings_);
  for (size_t i = 1; i < here.size(); ++i) {
    if (!holds_data(there[i].path) || is_same_file(here[i].path, there[i].path) || !there[i].was_written_by_ingot())
      continue;
    invalid("{} is a link to {}, and {} would no longer fit that; give -o {}, or make {} a link too", output_,
            there[0].path, there[i].path, there[0].path, here[i].path);
  }
}

std::string ArtifactFiles::write(const Build& built) const {
  if (is_stream(output_)) return write_to_stream(built);
  refuse_foreign_files();  // again, since a compile may take long
  make_folders(fs::path(output_).parent_path());
  std::string contents = built.lowered->write(output_, built.contract);
  for (const ArtifactFile& file : target_.files(output_, settings_)) {
    if (file.is_contract) contents += "; its contract is " + file.path;
  }
  return contents;
}

/// By way of a file, so that a compile that fails writes nothing.
std::string ArtifactFiles::write_to_stream(const Build& built) const {
  const TemporaryFolder scratch;
  const std::string path = scratch.path() / default_name_;
  std::string contents = built.lowered->write(path, built.contract);
  const std::vector<ArtifactFile> files = target_.files(path, settings_);
  const bool needs_more = files.size() > 1 && !files[1].is_contract && fs::exists(files[1].path);
  if (needs_more && !is_same_file(output_, "/dev/null"))
    invalid("{}: this artifact is several files, so it cannot go to a pipe or a device; give -o a name", output_);
  write_file(output_, MappedFile(files.at(0).path).bytes());
  return contents;
}

}  // namespace ingot::compiler
