#include <algorithm>
#include <filesystem>
#include <map>

#include "backends/native/native.h"
#include "core/support/fail.h"
#include "core/support/text.h"

namespace ingot::native {
namespace {

using cpu::Isa;

bool is_word_letter(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

}  // namespace

std::vector<std::string> cpu_choices() { return {"host", "portable", "x86-64-v3", "x86-64-v4", "aarch64", "generic"}; }

std::vector<std::string> emit_choices() { return {"exe", "static", "shared", "source"}; }

std::vector<Isa> isas_of(const BuildOptions& options) {
  if (options.cpu == "portable" && cpu::host_isa() != Isa::neon) return {Isa::generic, Isa::avx2, Isa::avx512};
  const std::map<std::string, Isa> isas{{"host", cpu::host_isa()},  {"portable", Isa::neon}, {"x86-64-v3", Isa::avx2},
                                        {"x86-64-v4", Isa::avx512}, {"aarch64", Isa::neon},  {"generic", Isa::generic}};
  return {isas.at(options.cpu)};
}

std::string isa_name(const BuildOptions& options) {
  const std::vector<Isa> isas = isas_of(options);
  return isas.size() > 1 ? "portable" : name_of(isas[0]);
}

std::string default_name(const std::string& stem, const BuildOptions& options) {
  if (options.emit == "exe") return stem;
  return options.emit == "source" ? stem + "-source" : "lib" + stem + (options.emit == "static" ? ".a" : ".so");
}

std::string prefix_of(const std::string& path, const BuildOptions& options) {
  std::string name = options.prefix;
  if (!name.empty()) {
    if (std::isalpha(static_cast<unsigned char>(name[0])) == 0 || !std::ranges::all_of(name, is_word_letter)) {
      invalid("--prefix: expected a letter, then letters, digits and underscores; found {}", quote(name));
    }
    return name;
  }
  name = (std::filesystem::absolute(path) / "").lexically_normal().parent_path().stem();
  if (options.emit == "source" && name.ends_with("-source")) name.resize(name.rfind('-'));
  if (options.emit != "source" && name.starts_with("lib")) name.erase(0, 3);
  std::ranges::replace_if(name, std::not_fn(is_word_letter), '_');
  return !name.empty() && std::isalpha(name[0]) != 0 ? name : "model" + name;
}

}  // namespace ingot::native
