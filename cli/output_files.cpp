#include "cli/output_files.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "backends/cpu/runtime/run_io.h"
#include "cli/file_kind.h"
#include "cli/ownership.h"
#include "cli/samples.h"
#include "core/base/file.h"
#include "core/support/fail.h"

namespace ingot::cli {

namespace fs = std::filesystem;

Strings files_read(const BuildFlags& flags, const Strings& more) {
  Strings files{flags.path};
  if (kind_of(flags.path) == FileKind::tosa && fs::exists(flags.path + ".json")) files.push_back(flags.path + ".json");
  files.insert(files.end(), more.begin(), more.end());
  const std::string& samples = flags.target_flags.samples.calibrate;
  for (const std::string& path : {flags.config, flags.route.labels, flags.route.anchors}) {
    if (!path.empty()) files.push_back(path);
  }
  for (const std::string& constant : flags.model.constants) files.push_back(cpu::path_in(constant));
  for (const std::string& place : samples.empty() ? default_sample_places(flags) : Strings{samples}) {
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

void refuse_overwriting(const Strings& reports, const Strings& read, const Strings& artifacts) {
  Strings written = artifacts;
  written.insert(written.end(), reports.begin(), reports.end());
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
  for (const std::string& path : reports) {
    if (holds_data(path) && may_belong_to_a_model(path))
      invalid("{}: this file is a model, or other data that no report may replace; name another", path);
  }
}

void write_report(const std::string& path, std::string_view text) {
  make_folders(fs::path(path).parent_path());
  write_file(path, text);
}

std::FILE* results_beside(const Strings& reports) {
  const auto is_stdout = [](const std::string& path) {
    return is_same_file(path, "/dev/stdout") && !is_same_file(path, "/dev/null");
  };
  return std::ranges::any_of(reports, is_stdout) ? stderr : stdout;
}

}  // namespace ingot::cli
