#include "backends/native/stored.h"

#include "backends/native/native.h"
#include "backends/tape/tape.h"
#include "core/base/file.h"
#include "core/compiler/contract_json.h"
#include "core/support/fail.h"

namespace ingot::native {
namespace {

constexpr std::string_view kPlanMarker{"\0ingot plan\0", 12};

}  // namespace

std::string with_plan(std::string contract, const cpu::Plan& plan) {
  return contract.append(kPlanMarker).append(tape::plan_bytes(plan));
}

cpu::Isa Stored::isa_in_use() const {
  for (const cpu::Isa isa : {cpu::Isa::generic, cpu::Isa::avx2, cpu::Isa::avx512}) {
    if (contract.isa == name_of(isa)) return std::min(isa, cpu::host_isa());
  }
  return cpu::host_isa();
}

Stored read_stored(const std::string& path) {
  const MappedFile file(path);
  if (checksum_of(file.bytes()) == Checksum::wrong)
    invalid("{}: the executable is damaged: it fails its checksum", path);
  const std::string_view section = contract_section(file.bytes()).value_or("");
  const std::string_view text = section.substr(0, section.find('\0'));
  Stored stored{std::string(text), compiler::parse_contract(path, text)};
  if (const std::string_view rest = section.substr(text.size()); rest.starts_with(kPlanMarker))
    stored.plan = in_context(path, [&] { return tape::parse_plan(rest.substr(kPlanMarker.size())); });
  return stored;
}

}  // namespace ingot::native
