#include "backends/native/kit.h"

#include <algorithm>

#include "core/support/text.h"

namespace ingot::native {
namespace {

using namespace std::string_view_literals;

constexpr std::pair<std::string_view, std::string_view> kSources[] = {
#include "embedded_sources.inc"
};

Words sources_in(std::initializer_list<std::string_view> folders) {
  Words paths;
  for (const auto& source : kSources) {
    const std::string_view path = source.first;
    if (path.ends_with(".cpp") && std::ranges::count(folders, path.substr(0, path.rfind('/'))) > 0)
      paths.emplace_back(path);
  }
  return paths;
}

void append_amalgamated(std::string_view source, std::set<std::string_view>& seen, std::string& text) {
  constexpr std::string_view kInclude = "#include \"";
  for (std::string_view line; !source.empty(); source.remove_prefix(line.size())) {
    line = source.substr(0, std::min(source.find('\n'), source.size() - 1) + 1);
    const auto found = line.starts_with(kInclude)
                           ? kit_sources().find(line.substr(kInclude.size(), line.rfind('"') - kInclude.size()))
                           : kit_sources().end();
    if (found == kit_sources().end()) {
      if (!line.starts_with("#pragma once")) text += line;
    } else if (seen.insert(found->first).second) {
      text.append("\n// ==== ").append(found->first).append("\n");
      append_amalgamated(found->second, seen, text);
    }
  }
}

}  // namespace

const std::map<std::string_view, std::string_view>& kit_sources() {
  static const std::map<std::string_view, std::string_view> sources(std::begin(kSources), std::end(kSources));
  return sources;
}

Words kernel_sources(const cpu::Plan& plan) {
  std::set<std::string> kernels;
  for (const cpu::Instruction& instruction : plan.instructions) kernels.insert(name_of(instruction));
  for (const char* user : {"gemm", "winograd", "attention", "block_product", "cached_attention"}) {
    if (kernels.contains(user)) kernels.insert("multiply");
  }
  Words paths;
  for (const std::string& kernel : kernels) {
    if (std::string path = "backends/cpu/kernels/" + kernel + ".cpp"; kit_sources().contains(path))
      paths.push_back(path);
  }
  return paths;
}

Words bare_sources() {
  return {"core/base/minifloat.cpp", "backends/cpu/runtime/isa.cpp", "backends/cpu/runtime/machine.cpp",
          "backends/cpu/library/instance.cpp"};
}

Words hosted_sources() {
  Words paths = bare_sources();
  paths.insert(paths.end(), {"backends/cpu/runtime/mapping.cpp", "backends/cpu/runtime/thread_pool.cpp",
                             "backends/cpu/library/hosted.cpp"});
  return paths;
}

Words program_sources() {
  Words paths = sources_in({"core/base", "backends/cpu/runtime"});
  for (const std::string& path : hosted_sources()) std::erase(paths, path);
  return paths;
}

Words text_sources() { return sources_in({"core/text", "backends/cpu/text"}); }

std::string including(const Words& paths) {
  std::string text;
  for (const std::string& path : paths) text += "#include \"" + path + "\"\n";
  return text;
}

std::string amalgamated(std::string_view source) {
  std::set<std::string_view> seen;
  std::string text;
  append_amalgamated(source, seen, text);
  return text;
}

}  // namespace ingot::native
