#include "cli/options/config_schema.h"

#include <fmt/core.h>

#include "cli/options/config.h"
#include "core/json/document.h"

namespace ingot::cli {
namespace {

std::string property_schema(const Option& option) {
  Strings choices;
  for (const std::string& choice : option.choices) choices.push_back(json::quoted(choice));
  const char* kinds[] = {R"("boolean")", R"("string")", R"("integer")", R"("number")", R"("number", "string")"};
  std::string types = kinds[static_cast<int>(option.kind)];
  if (option.kind == Option::Kind::text && (!option.joiner.empty() || option.name.starts_with("max-")))
    types += R"(, "number")";
  if (option.is_list || !option.joiner.empty()) types += R"(, "array")";
  if (option.is_keyed()) types += R"(, "object")";
  const std::string form = choices.empty() || option.is_list ? R"("type": [)" + types : R"("enum": [)" + join(choices);
  return fmt::format(R"({{"description": {}, {}]}})", json::quoted(option.help), form);
}

}  // namespace

std::string config_schema(const Commands& commands) {
  std::map<std::string, std::string> definitions;
  std::map<std::string, Strings> sections;
  const auto reference = [](const std::string& name) {
    return fmt::format(R"("{0}": {{"$ref": "#/$defs/{0}"}})", name);
  };
  Strings top{R"("$schema": {"type": "string"})", R"("description": {"type": "string"})",
              fmt::format(R"("format": {{"const": {}}})", kConfigFormat), reference("route")};
  for (const Command& command : commands) {
    if (!command.takes_config()) continue;
    top.push_back(reference(command.name));
    for (const Option& option : command.options) {
      if (option.name == "config") continue;
      sections[command.name].push_back(json::quoted(option.name));
      const bool is_new = !definitions.contains(option.name);
      if (is_new || !option.choices.empty()) definitions[option.name] = property_schema(option);
      if (is_new) top.push_back(reference(option.name));
      if (is_new && option.group == Group::route) sections["route"].push_back(json::quoted(option.name));
    }
  }
  Strings lines;
  for (const auto& [name, keys] : sections) {
    const char* nested = name == "route" ? "" : R"(, "route")";
    definitions[name] = fmt::format(R"({{"$ref": "#", "propertyNames": {{"enum": [{}{}]}}}})", join(keys), nested);
  }
  for (const auto& [name, schema] : definitions) lines.push_back(json::quoted(name) + ": " + schema);
  return fmt::format(R"({{
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "title": "An Ingot config, as `ingot completion config` describes it",
  "type": "object",
  "additionalProperties": false,
  "properties": {{
    {}
  }},
  "$defs": {{
    {}
  }}
}}
)",
                     join(top, ",\n    "), join(lines, ",\n    "));
}

}  // namespace ingot::cli
