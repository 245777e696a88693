#include <map>

#include "backends/native/native.h"

namespace ingot::native {

std::string isa_name(const BuildOptions& options) { return name_of(isa_of(options)); }

cpu::Isa isa_of(const BuildOptions& options) {
  const std::map<std::string, cpu::Isa> isas{{"host", cpu::host_isa()},
                                             {"x86-64-v4", cpu::Isa::avx512},
                                             {"x86-64-v3", cpu::Isa::avx2},
                                             {"generic", cpu::Isa::generic}};
  return isas.at(options.cpu);
}

std::vector<std::string> cpu_choices() { return {"host", "x86-64-v4", "x86-64-v3", "generic"}; }
std::vector<std::string> emit_choices() { return {"exe"}; }
std::string default_name(const std::string& stem, const BuildOptions&) { return stem; }

}  // namespace ingot::native
