#include "backends/native/kit.h"

#include <algorithm>

#include "core/support/text.h"

namespace ingot::native {
namespace {

using namespace std::string_view_literals;

constexpr std::pair<std::string_view, std::string_view> kSources[] = {
#include "embedded_sources.inc"
};

constexpr const char* kKernelFolder = "backends/cpu/kernels/";

Words sources_in(std::initializer_list<std::string_view> folders) {
  Words paths;
  for (const auto& source : kSources) {
    const std::string_view path = source.first;
    if (path.ends_with(".cpp") && std::ranges::count(folders, path.substr(0, path.rfind('/'))) > 0)
      paths.emplace_back(path);
  }
  return paths;
}

/// Takes the first line off `text`, and returns it with its newline.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

/// The path, if the line includes a file of the kit; else empty.
std::string_view included_by(std::string_view line) {
  constexpr std::string_view kInclude = "#include \"";
  if (!line.starts_with(kInclude)) return {};
  const std::string_view path = line.substr(kInclude.size(), line.rfind('"') - kInclude.size());
  return kit_sources().contains(path) ? path : std::string_view();
}

void append_amalgamated(std::string_view source, std::set<std::string_view>& seen, std::string& text) {
  while (!source.empty()) {
    const std::string_view line = take_line(source);
    if (const std::string_view path = included_by(line); path.empty()) {
      if (!line.starts_with("#pragma once")) text += line;
    } else if (seen.insert(path).second) {
      text.append("\n// ==== ").append(path).append("\n");
      append_amalgamated(kit_sources().at(path), seen, text);
    }
  }
}

/// Adds a file of the kernels' folder, the source file beside it, and all that they include from there.
void add_kernel_files(const std::string& path, std::set<std::string>& files) {
  if (!path.starts_with(kKernelFolder) || !kit_sources().contains(path) || !files.insert(path).second) return;
  add_kernel_files(path.substr(0, path.rfind('.')) + ".cpp", files);
  for (std::string_view text = kit_sources().at(path); !text.empty();)
    add_kernel_files(std::string(included_by(take_line(text))), files);
}

}  // namespace

const std::map<std::string_view, std::string_view>& kit_sources() {
  static const std::map<std::string_view, std::string_view> sources(std::begin(kSources), std::end(kSources));
  return sources;
}

Words kernel_sources(std::string_view model, cpu::Isa isa) {
  // Pairs are only for AVX2 and AVX-512. Elsewhere their file counts as seen, so that it brings in nothing.
  const std::string skipped = cpu::may_use_pairs(isa) ? "" : std::string(kKernelFolder) + "multiply_pairs.cpp";
  std::set<std::string> files{skipped};
  while (!model.empty()) add_kernel_files(std::string(included_by(take_line(model))), files);
  std::erase_if(files, [&](const std::string& path) { return !path.ends_with(".cpp") || path == skipped; });
  return {files.begin(), files.end()};
}

Words bare_sources() {
  return {"core/base/minifloat.cpp",          "backends/cpu/runtime/isa.cpp",
          "backends/cpu/runtime/arena.cpp",   kChainSource,
          "backends/cpu/runtime/machine.cpp", "backends/cpu/library/instance.cpp"};
}

Words hosted_sources() {
  Words paths = bare_sources();
  paths.insert(paths.end(), {"backends/cpu/runtime/mapping.cpp", "backends/cpu/runtime/quotas.cpp",
                             "backends/cpu/runtime/thread_pool.cpp", "backends/cpu/runtime/host.cpp",
                             "backends/cpu/library/hosted.cpp"});
  return paths;
}

Words program_sources() {
  Words paths = sources_in({"core/base", "backends/cpu/runtime"});
  for (const std::string& path : hosted_sources()) std::erase(paths, path);
  return paths;
}

Words text_sources() {
  Words paths = sources_in({"core/text", "backends/cpu/text"});
  std::erase(paths, kTextMain);
  return paths;
}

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
