#include "cli/commands/saved_choices.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>

#include "core/base/file.h"
#include "core/compiler/contract_json.h"
#include "core/support/hash.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;
using compiler::Json;

/// It holds a hash of the rest, so that a config that someone has edited counts as theirs.
std::string description_of(Json config) {
  config.erase("description");
  return "What Ingot's search for precision chose; " + Hasher().add(compiler::compact_text(config)).hex();
}

bool is_as_written(const std::string& path) {
  const Json config = Json::parse(MappedFile(path).bytes(), nullptr, false);
  return config.is_object() && config.contains("description") && config["description"] == description_of(config);
}

Json config_for(const Invocation& call, const Strings& choices, const fs::path& folder) {
  Json config{{"format", 1}, {"description", ""}};
  for (const Setting& setting : call.settings) {
    if ((setting.group == Group::command && setting.name != "preset") || setting.name == "accuracy") continue;
    std::string text = setting.value;
    if (setting.is_path) {
      const size_t start = setting.is_list ? text.find('=') + 1 : 0;
      text = text.substr(0, start) + fs::proximate(text.substr(start), folder).string();
    }
    if (setting.is_list) {
      config[setting.name].push_back(text);
    } else {
      config[setting.name] = setting.is_toggle ? Json(text != "false") : Json(text);
    }
  }
  config["no-search"] = true;
  for (const std::string& choice : choices) config["override"].push_back(choice);
  config["description"] = description_of(config);
  return config;
}

}  // namespace

void save_choices(const Invocation& call, const Strings& choices, const std::string& artifact) {
  if (is_stream(artifact)) return;
  const std::string path =
      fs::is_directory(artifact) ? (fs::path(artifact) / "choices.json").string() : artifact + ".choices.json";
  const bool was_read =
      std::ranges::any_of(call.option_files, [&](const std::string& file) { return is_same_file(file, path); });
  if (holds_data(path) && (was_read || !is_as_written(path))) {
    if (!choices.empty()) call.console.info(fmt::format("{} stays as it is; the contract has the new choices", path));
  } else if (!choices.empty()) {
    write_file(path, compiler::indented_text(config_for(call, choices, fs::absolute(path).parent_path())));
    call.console.info(fmt::format("--config {} repeats these choices without the search", path));
  } else if (holds_data(path)) {
    fs::remove(path);
  }
}

}  // namespace ingot::cli
