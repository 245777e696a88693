#pragma once

#include "cli/contract.h"

namespace ingot::cli {

/// One HTML file that needs no other. `data` has "contract" and "plan", and may have "roofline" and "profile".
std::string html_page(Json data);

}  // namespace ingot::cli
