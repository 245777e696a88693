// Reads what build() puts into an artifact beside the code.
#include <elf.h>

#include <cstring>

#include "backends/native/native.h"
#include "core/support/hash.h"

namespace ingot::native {
namespace {

std::string_view part(std::string_view bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset ? bytes.substr(offset, size) : std::string_view();
}

/// Zeros where the file is too short.
template <class Header>
Header header_at(std::string_view bytes, uint64_t offset) {
  Header header{};
  if (const std::string_view found = part(bytes, offset, sizeof header); !found.empty())
    std::memcpy(&header, found.data(), sizeof header);
  return header;
}

}  // namespace

Checksum checksum_of(std::string_view artifact) {
  const uint64_t end = artifact.size() - kChecksumMarker.size() - sizeof(uint64_t);
  // The marker itself may be damaged. Linkers write the section table last, so its end also locates the checksum.
  const auto file = header_at<Elf64_Ehdr>(artifact, 0);
  const bool follows_sections = artifact.starts_with(ELFMAG) && file.e_shoff + file.e_shnum * sizeof(Elf64_Shdr) == end;
  if (!follows_sections && part(artifact, end, kChecksumMarker.size()) != kChecksumMarker) return Checksum::absent;
  const auto stored = header_at<uint64_t>(artifact, end + kChecksumMarker.size());
  return stored == Hasher().append(artifact.substr(0, end)).low_bits() ? Checksum::right : Checksum::wrong;
}

std::optional<std::string_view> contract_section(std::string_view executable) {
  // A static library holds one object, after the list of its symbols.
  if (executable.starts_with("!<arch>\n"))
    executable = executable.substr(std::min(executable.find(ELFMAG), executable.size()));
  if (!executable.starts_with(ELFMAG)) return std::nullopt;
  const auto file = header_at<Elf64_Ehdr>(executable, 0);
  const auto section = [&](uint64_t index) {
    return header_at<Elf64_Shdr>(executable, file.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (uint64_t index = 0; index < file.e_shnum; ++index) {
    const Elf64_Shdr each = section(index);
    if (part(executable, section(file.e_shstrndx).sh_offset + each.sh_name, kContractSection.size()) ==
        kContractSection) {
      return part(executable, each.sh_offset, each.sh_size);
    }
  }
  return std::nullopt;
}

}  // namespace ingot::native
