// Firmware's files.
#pragma once

#include "backends/tosa/firmware/firmware.h"

namespace ingot::tosa {

std::unique_ptr<compiler::Lowered> lowered_firmware(Firmware firmware, Npu npu, std::string prefix);

/// `prefix` is empty for the one that follows from the folder's name.
std::vector<compiler::ArtifactFile> firmware_files(const std::string& folder, const std::string& prefix);

bool is_firmware_folder(const std::string& path);
/// Its program is the simulation. Refuses a folder whose graphs are not those that the simulation was made from.
compiler::Artifact open_firmware(const std::string& folder, const compiler::Context& context);

}  // namespace ingot::tosa
