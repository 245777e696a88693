#include "cli/commands/output_files.h"

#include <algorithm>
#include <filesystem>

#include "cli/report/contract_report.h"
#include "core/base/file.h"
#include "core/compiler/artifact_files.h"
#include "core/json/document.h"
#include "core/support/fail.h"

namespace ingot::cli {
namespace {

/// Pages and reports are text. Models and artifacts are not, but for JSON models and some of an artifact's side files.
bool may_belong_to_a_model(const std::string& path, const compiler::Registry& registry) {
  constexpr size_t kLookedAt = 1 << 16;
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();
  const auto is_binary = [](unsigned char byte) {
    return byte < '\t' || (byte > '\r' && byte < ' ' && byte != '\033');
  };
  if (std::ranges::any_of(bytes.substr(0, kLookedAt), is_binary) || bytes.starts_with("version https://git-lfs"))
    return true;
  if (json::looks_like_json(bytes)) {
    const std::optional<std::set<std::string>> keys = top_level_keys(bytes);
    // A model that someone is still writing need not parse.
    if (!keys) return bytes.find("\"inputs\"") != std::string_view::npos;
    // A compile's report is a contract with these.
    if (keys->contains("artifact") && keys->contains("files")) return false;
    if (keys->contains("nodes") || keys->contains("layers")) return true;
  }
  return !registry.targets_where([&](const compiler::Target& each) { return each.owns_text_file(path); }).empty();
}

}  // namespace

void refuse_overwriting(const Strings& reports, const Strings& read, const compiler::Registry& registry,
                        const Strings& artifacts) {
  Strings written = artifacts;
  written.insert(written.end(), reports.begin(), reports.end());
  compiler::refuse_clashes(written, read);
  for (const std::string& path : reports) {
    if (holds_data(path) && may_belong_to_a_model(path, registry))
      invalid("{}: this file is a model, or other data that no report may replace; name another", path);
  }
}

void write_report(const std::string& path, std::string_view text) {
  make_folders(std::filesystem::path(path).parent_path());
  write_file(path, text);
}

bool take_stdout(const Strings& reports) {
  const auto is_stdout = [](const std::string& path) {
    return is_same_file(path, "/dev/stdout") && !is_same_file(path, "/dev/null");
  };
  return std::ranges::any_of(reports, is_stdout);
}

}  // namespace ingot::cli
