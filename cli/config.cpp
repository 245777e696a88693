#include "cli/config.h"

#include <algorithm>

#include "cli/file_kind.h"
#include "cli/flags.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/suggest.h"
#include "core/support/text.h"
#include "frontends/json/document.h"

namespace ingot::cli {
namespace {

using json::Item;

constexpr int kConfigFormat = 1;

constexpr const char* kPresets = R"({
  "encoder": {"batch": [1, 16], "tokens": [1, 512]},
  "prefill": {"batch": 1, "tokens": [1, 512]},
  "decode": {"batch": 1, "tokens": 1},
  "debug": {"fusion": "none", "passes": {"recognize": false, "fold-batch-norm": false, "fold-bias": false, "cse": false}}
})";

struct Given {
  std::string text, origin;
};
using Layer = std::map<std::string, std::vector<Given>>;

const Option* find_option(const Command& command, const std::string& name) {
  const auto found = std::ranges::find(command.options, name, &Option::name);
  return found == command.options.end() ? nullptr : &*found;
}

bool takes_config(const Command& command) { return find_option(command, "config") != nullptr; }

std::string scalar_text(const Item& item, const Option& option) {
  if (option.takes_path()) return option.is_keyword(item.text()) ? item.text() : item.path();
  if (item.is(Item::Kind::boolean) && option.kind != Option::Kind::toggle && option.is_keyed())
    return item.flag() ? "on" : "off";
  if (item.is(Item::Kind::boolean) != (option.kind == Option::Kind::toggle) || item.is(Item::Kind::object) ||
      item.is(Item::Kind::list) || item.is(Item::Kind::null)) {
    item.expected(option.kind == Option::Kind::toggle ? "true or false" : option.placeholder);
  }
  // Programs that write JSON may spell 3 as 3.0.
  return item.is(Item::Kind::real) ? fmt::format("{}", item.number) : item.spelling;
}

std::string value_text(const Item& item, const Option& option) {
  if (!item.is(Item::Kind::list) || option.joiner.empty()) return scalar_text(item, option);
  Strings parts;
  for (const Item& part : item.children) parts.push_back(scalar_text(part, option));
  return join(parts, option.joiner);
}

std::vector<Given> values_of(const Item& item, const Option& option) {
  if (!option.is_list) return {{value_text(item, option), item.place()}};
  std::vector<Given> values;
  if (item.is(Item::Kind::object) && option.is_keyed()) {
    for (const Item& member : item.children)
      values.push_back({member.key + "=" + value_text(member, option), member.place()});
    return values;
  }
  for (const Item* each : item.one_or_more()) {
    const size_t name_length = option.is_keyed() && option.takes_path() ? each->text().find('=') + 1 : 0;
    const std::string text = name_length == 0 ? scalar_text(*each, option)
                                              : each->text().substr(0, name_length) +
                                                    json::beside(*each->file, each->text().substr(name_length));
    const bool splits = option.splits_at_commas && !item.is(Item::Kind::list);
    for (const std::string& part : splits ? split(text, ",") : Strings{text}) values.push_back({part, each->place()});
  }
  return values;
}

/// Lists of `NAME=VALUE` are merged by name. Anything else is replaced.
void overlay(Layer& below, const Layer& above, const Command& command) {
  const auto key = [](const Given& given) { return given.text.substr(0, given.text.find('=') + 1); };
  for (const auto& [name, values] : above) {
    const Option* option = find_option(command, name);
    std::vector<Given>& merged = below[name];
    const bool merges = option->is_keyed() && !values.empty();
    std::erase_if(merged, [&, &others = values](const Given& old) {
      return !merges || std::ranges::any_of(others, [&](const Given& other) {
        return key(other) == key(old) || (key(other).empty() && option->takes_path());
      });
    });
    merged.insert(merged.end(), values.begin(), values.end());
  }
}

/// Checks the whole file, and keeps what `command` takes.
class ConfigReader {
 public:
  ConfigReader(const Commands& commands, const Command& command) : commands_(commands), command_(command) {}

  [[nodiscard]] Layer read(const Item& root) const {
    json::check_format(root, kConfigFormat, "config");
    Layer general;
    Layer own;
    for (const Item& entry : root.members()) {
      if (entry.key == "format" || entry.key == "$schema" || entry.key == "description") continue;
      const auto section = std::ranges::find(commands_, entry.key, &Command::name);
      if (section == commands_.end() || !takes_config(*section)) {
        read_entry(entry, nullptr, false, general);
        continue;
      }
      Layer others;
      for (const Item& inner : entry.members())
        read_entry(inner, &*section, false, &*section == &command_ ? own : others);
    }
    overlay(general, own, command_);
    return general;
  }

 private:
  void read_entry(const Item& entry, const Command* section, bool is_in_route, Layer& layer) const {
    if (entry.key == "route" && !is_in_route) {
      for (const Item& inner : entry.members()) read_entry(inner, section, true, layer);
      return;
    }
    std::string name = entry.key;
    std::ranges::replace(name, '_', '-');
    const Option* option = nullptr;
    Strings known;
    if (!is_in_route) known.emplace_back("route");
    for (const Command& command : commands_) {
      if (section != nullptr && section != &command) continue;
      if (section == nullptr && !is_in_route && takes_config(command)) known.push_back(command.name);
      for (const Option& each : command.options) {
        if (each.name == "config" || (is_in_route && each.group != Group::route)) continue;
        known.push_back(each.name);
        if (each.name == name) option = &each;
      }
    }
    if (option == nullptr) entry.refuse("unknown key " + display(entry.key) + suggestion(name, known));
    const std::vector<Given> values = values_of(entry, *option);
    if (find_option(command_, name) != nullptr && !layer.emplace(name, values).second)
      entry.refuse("the key " + name + " is given twice");
  }

  const Commands& commands_;
  const Command& command_;
};

void take(const Option& option, const Given& given, std::string& spelt) {
  const std::string place = given.origin == kCommandLine ? "--" + option.name : given.origin + ": " + option.name;
  spelt = in_context(place, [&] { return option.take(given.text); });
}

/// The layer's preset, with the layer over it.
Layer with_preset(const Layer& layer, const Commands& commands, const Command& command) {
  if (!layer.contains("preset")) return layer;
  std::string name;
  take(*find_option(command, "preset"), layer.at("preset").at(0), name);
  Layer result = ConfigReader(commands, command).read(json::parse(kPresets, "presets").at(name));
  for (auto& [flag, values] : result) {
    for (Given& given : values) given.origin = "preset " + name;
  }
  overlay(result, layer, command);
  return result;
}

Layer typed_layer(const Typed& typed, const Command& command) {
  Layer layer;
  for (const auto& [name, words] : typed) {
    const Option& option = *find_option(command, name);
    if (words.size() > 1 && !option.is_list && option.kind != Option::Kind::toggle)
      invalid("--{} is given twice", name);
    for (const std::string& word : option.is_list ? words : Strings{words.back()}) {
      for (const std::string& part : option.splits_at_commas ? split(word, ",") : Strings{word})
        layer[name].push_back({part, kCommandLine});
    }
  }
  return layer;
}

/// Whether the option says how to compile, and the file is past that.
bool comes_too_late(const Option& option, const Command& command, FileKind kind, bool is_typed) {
  if (option.group == Group::command || (option.group == Group::route && option.name != "pack-outputs")) return false;
  if (kind == FileKind::tape || kind == FileKind::native) return true;
  // A TOSA file can still be compiled for the CPU, and be validated for a target.
  return kind == FileKind::tosa && (option.group == Group::model || (!is_typed && command.name != "compile"));
}

bool suits_target(const Option& option, const BuildFlags& flags) {
  const std::string& target = flags.target;
  switch (option.group) {
    case Group::native: return target == "native";
    case Group::tosa: return option.name == "level" || option.name == "narrow" ? is_tosa(target) : target == "tosa-bi";
    case Group::samples: return is_lossy(flags);
    case Group::quantizer: return quantizes(flags);
    case Group::precision:
      return target != "json" && target != "reference" && (option.name != "op-precision" || target != "tosa-fp");
    case Group::passes:
      return target != "json" && target != "reference" && (option.name != "fusion" || !is_tosa(target));
    default: return true;
  }
}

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

Strings preset_names() {
  const Item presets = json::parse(kPresets, "presets");
  Strings names;
  for (const Item& preset : presets.members()) names.push_back(preset.key);
  return names;
}

void apply_settings(const Commands& commands, const Command& command, const Typed& typed, Flags& flags) {
  if (!takes_config(command)) return;
  const Layer command_line = typed_layer(typed, command);
  Layer layer;
  if (typed.contains("config")) {
    layer = ConfigReader(commands, command).read(json::parse_file(typed.at("config")[0]));
    if (command_line.contains("preset")) layer.erase("preset");
    layer = with_preset(layer, commands, command);
  }
  overlay(layer, with_preset(command_line, commands, command), command);

  BuildFlags& build = flags.build;
  const FileKind kind = build.path.empty() ? FileKind::onnx : kind_of(build.path);
  for (const Option& option : command.options) {
    for (const Given& given : layer[option.name]) {
      const bool is_typed = given.origin == kCommandLine;
      if (comes_too_late(option, command, kind, is_typed) && command.name != "compile") {
        if (is_typed) invalid("{} is compiled already; --{} is for models", build.path, option.name);
        continue;
      }
      if (!is_typed && (!suits_target(option, build) || (kind == FileKind::tosa && option.group == Group::model)))
        continue;
      Setting setting{option.name, "", given.origin, option.group,
                      option.takes_path() && !option.is_keyword(given.text)};
      take(option, given, setting.value);
      build.settings.push_back(setting);
    }
  }
}

std::string config_schema(const Commands& commands) {
  std::map<std::string, std::string> definitions;
  std::map<std::string, Strings> sections;
  const auto reference = [](const std::string& name) {
    return fmt::format(R"("{0}": {{"$ref": "#/$defs/{0}"}})", name);
  };
  Strings top{R"("$schema": {"type": "string"})", R"("description": {"type": "string"})",
              fmt::format(R"("format": {{"const": {}}})", kConfigFormat), reference("route")};
  for (const Command& command : commands) {
    if (takes_config(command)) top.push_back(reference(command.name));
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
