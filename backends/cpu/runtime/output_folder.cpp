#include "backends/cpu/runtime/output_folder.h"

#include <dirent.h>
#include <unistd.h>

#include <list>
#include <set>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/tensor_file.h"

namespace ingot::cpu {
namespace {

constexpr std::string_view kStem = "output_";

bool is_output_name(std::string_view name) {
  if (!name.starts_with(kStem)) return false;
  name.remove_prefix(kStem.size());
  const size_t end = name.find_first_not_of("0123456789");
  if (end == 0 || end == std::string_view::npos || (end > 1 && name[0] == '0')) return false;
  return name.substr(end) == ".npy" || name.substr(end) == ".pb";
}

std::set<std::string> outputs_in(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) fail_on(folder, "write");
  std::set<std::string> paths;
  while (const dirent* entry = readdir(listing.get())) {
    if (is_output_name(entry->d_name)) paths.insert(folder + "/" + entry->d_name);
  }
  return paths;
}

}  // namespace

void require_replaceable_tensor(const std::string& path, const std::vector<std::string>& read) {
  if (!holds_data(path)) return;
  for (const std::string& input : read) {
    if (is_same_file(path, input))
      throw Error(Status::invalid, path + ": the outputs would replace this input; write them elsewhere");
  }
  if (was_written_by_a_run(path)) return;
  throw Error(Status::invalid, path +
                                   ": the outputs would replace this file, and nothing shows that a run of Ingot wrote "
                                   "it; write them elsewhere, or remove it");
}

std::vector<std::string> write_outputs(const std::string& folder, const std::vector<PortGroup>& groups,
                                       const Tensors& outputs, const std::vector<std::string>& read) {
  make_folders(folder);
  std::set<std::string> stale = outputs_in(folder);
  for (const std::string& path : stale) require_replaceable_tensor(path, read);

  std::vector<std::string> paths;
  std::list<OutputFile> files;
  std::vector<OutputFile*> all;
  for (const PortGroup& group : groups) {
    paths.push_back(value_path(folder + "/" + std::string(kStem) + std::to_string(paths.size()), group, outputs));
    stale.erase(paths.back());
    all.push_back(&files.emplace_back(paths.back()));
    write_value(files.back(), group, outputs);
    files.back().finish();
  }
  commit_together(all);
  for (const std::string& path : stale) {
    if (unlink(path.c_str()) != 0) fail_on(path, "remove this output of an earlier run");
  }
  return paths;
}

}  // namespace ingot::cpu
