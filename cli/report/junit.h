#pragma once

#include <string>
#include <vector>

#include "core/workbench/check.h"

namespace ingot::cli {

std::string junit_report(const std::string& suite, const std::vector<workbench::CaseResult>& results);

}  // namespace ingot::cli
