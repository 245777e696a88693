#include "cli/flags.h"

#include <charconv>

#include "backends/cpu/runtime/run_io.h"
#include "core/support/fail.h"

namespace ingot::cli {
namespace {

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ') || text.ends_with('\r')) text.remove_suffix(1);
  return text;
}

/// A `NAME=VALUE` argument, whose errors show the form that it should have.
struct Setting {
  std::string_view flag, form, text;

  [[noreturn]] void refuse() const { invalid("{} {}: expected {}", flag, text, form); }

  [[nodiscard]] size_t equals() const {
    const size_t at = text.rfind('=');
    if (at == std::string_view::npos || at == 0) refuse();
    return at;
  }
  [[nodiscard]] std::string name() const { return std::string(trimmed(text.substr(0, equals()))); }
  [[nodiscard]] std::string_view value() const { return text.substr(equals() + 1); }

  [[nodiscard]] int64_t size(std::string_view digits) const {
    digits = trimmed(digits);
    int64_t number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc() || end != digits.end() || number < 0 || number > kMaxTensorElements) refuse();
    return number;
  }

  template <class T>
  void store(std::map<std::string, T>& settings, T parsed) const {
    if (!settings.emplace(name(), std::move(parsed)).second) invalid("{} names {} twice", flag, name());
  }
};

Interval parse_bounds(const Setting& setting) {
  const std::string_view value = setting.value();
  const size_t dots = value.find("..");
  const Interval bounds{setting.size(value.substr(0, dots)),
                        setting.size(dots == std::string_view::npos ? value : value.substr(dots + 2))};
  if (bounds.min > bounds.max) setting.refuse();
  return bounds;
}

Ints parse_shape(const Setting& setting) {
  Ints shape;
  const std::string_view value = setting.value();
  for (size_t begin = 0; !value.empty() && begin <= value.size();) {
    const size_t end = std::min(value.find_first_of("xX,", begin), value.size());
    shape.push_back(setting.size(value.substr(begin, end - begin)));
    begin = end + 1;
  }
  return shape;
}

}  // namespace

ImportOptions import_options(const ModelFlags& flags) {
  ImportOptions options;
  for (const std::string& text : flags.dims) {
    const Setting setting{"--dim", "NAME=N or NAME=MIN..MAX", text};
    setting.store(options.dims, parse_bounds(setting));
  }
  for (const std::string& text : flags.input_shapes) {
    const Setting setting{"--input-shape", "NAME=1x3x224x224 or the like", text};
    setting.store(options.input_shapes, parse_shape(setting));
  }
  for (const cpu::NamedTensor& constant : cpu::read_inputs(flags.constants)) {
    if (constant.name.empty()) invalid("--const: expected NAME=FILE");
    if (!options.constants.emplace(constant.name, constant.tensor).second)
      invalid("--const names {} twice", constant.name);
  }
  options.outputs = flags.outputs;
  options.context = flags.context;
  return options;
}

void refuse_model_flags(const ModelFlags& flags, const std::string& artifact) {
  if (flags.any())
    invalid("{} is compiled already; --dim, --input-shape, --const, --context, --weights and --outputs are for models", artifact);
}

}  // namespace ingot::cli
