#include "cli/options/config.h"

#include <algorithm>

#include "core/json/document.h"
#include "core/support/fail.h"
#include "core/support/numbers.h"
#include "core/support/suggest.h"
#include "core/support/text.h"

namespace ingot::cli {
namespace {

using json::Item;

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
    const Option* option = command.find(name);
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
      if (section == commands_.end() || !section->takes_config()) {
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

  /// For an object that has only this command's own keys.
  [[nodiscard]] Layer read_section(const Item& section) const {
    Layer layer;
    for (const Item& entry : section.members()) read_entry(entry, &command_, false, layer);
    return layer;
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
      if (section == nullptr && !is_in_route && command.takes_config()) known.push_back(command.name);
      for (const Option& each : command.options) {
        if (each.name == "config" || (is_in_route && each.group != Group::route)) continue;
        known.push_back(each.name);
        if (each.name == name) option = &each;
      }
    }
    if (option == nullptr) entry.refuse("unknown key " + display(entry.key) + suggestion(name, known));
    const std::vector<Given> values = values_of(entry, *option);
    if (command_.find(name) != nullptr && !layer.emplace(name, values).second)
      entry.refuse("the key " + name + " is given twice");
  }

  const Commands& commands_;
  const Command& command_;
};

/// Returns the value in its one spelling.
std::string take(const Option& option, const Given& given) {
  const std::string place = given.origin == kCommandLine ? "--" + option.name : given.origin + ": " + option.name;
  return in_context(place, [&] { return option.take(given.text); });
}

/// The layer's preset, with the layer over it.
Layer with_preset(const Layer& layer, const Commands& commands, const Command& command) {
  if (!layer.contains("preset")) return layer;
  const std::string name = take(*command.find("preset"), layer.at("preset").at(0));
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
    const Option& option = *command.find(name);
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
bool comes_too_late(const Option& option, const compiler::InputFile& file, bool is_typed) {
  if (file.path.empty() || option.group == Group::command) return false;
  if (option.group == Group::route && option.name != "pack-outputs") return false;
  // A compiled model can still be compiled for the CPU, and be validated for a target.
  return !file.is_model() || (file.is_compiled_model() && (option.group == Group::model || !is_typed));
}

/// The target and the precision come before the options that depend on them, so they are known by now.
bool suits(const Option& option, const std::string& text, const Invocation& call) {
  const compiler::Target& target = call.context.registry.target(call.options.target);
  if (option.group == Group::model) return !call.file.is_compiled_model();
  if (option.group == Group::target_option) {
    const compiler::TargetOption* own = declared_option(target, option.name);
    // A value that no target takes is a mistake, which taking it reports.
    const bool is_unknown = !option.choices.empty() && std::ranges::count(option.choices, lower_case(text)) == 0;
    return own != nullptr && (is_unknown || takes_value(own, lower_case(text), call.options.target_settings));
  }
  return !option.feature || applies(*option.feature, target, call.options.precision);
}

}  // namespace

Strings preset_names() {
  const Item presets = json::parse(kPresets, "presets");
  Strings names;
  for (const Item& preset : presets.members()) names.push_back(preset.key);
  return names;
}

Typed typed_keywords(const Commands& commands, const Command& command, std::string_view keywords) {
  Item root = json::parse(keywords, "keywords");
  Typed typed;
  if (const Item* config = root.find("config")) typed["config"] = {config->text()};
  std::erase_if(root.children, [](const Item& entry) { return entry.key == "config"; });
  for (const auto& [name, values] : ConfigReader(commands, command).read_section(root)) {
    for (const Given& given : values) typed[name].push_back(given.text);
  }
  return typed;
}

void apply_settings(const Commands& commands, const Command& command, const Typed& typed, Invocation& call) {
  const Layer command_line = typed_layer(typed, command);
  Layer layer;
  if (typed.contains("config")) {
    layer = ConfigReader(commands, command).read(json::parse_file(typed.at("config")[0]));
    if (command_line.contains("preset")) layer.erase("preset");
    layer = with_preset(layer, commands, command);
  }
  overlay(layer, with_preset(command_line, commands, command), command);

  if (!call.file.path.empty()) call.file = call.context.registry.identify(call.file.path);
  for (const Option& option : command.options) {
    for (const Given& given : layer[option.name]) {
      const bool is_typed = given.origin == kCommandLine;
      if (command.name != "compile" && comes_too_late(option, call.file, is_typed)) {
        if (is_typed) invalid("{} is compiled already; --{} is for models", call.file.path, option.name);
        continue;
      }
      if (!is_typed && !suits(option, given.text, call)) continue;
      call.settings.push_back({.name = option.name,
                               .value = take(option, given),
                               .origin = given.origin,
                               .group = option.group,
                               .is_path = option.takes_path() && !option.is_keyword(given.text),
                               .is_list = option.is_list,
                               .is_toggle = option.kind == Option::Kind::toggle,
                               .describes_artifact = option.describes_artifact});
    }
  }
}

}  // namespace ingot::cli
