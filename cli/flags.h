// From flags as they were given to what the compiler takes.
#pragma once

#include <set>

#include "cli/commands.h"
#include "core/ir/import.h"

namespace ingot {
struct PassOptions;
}  // namespace ingot

namespace ingot::cli {

/// Parses the flags, and reads the files that --const names. --batch and --tokens need the model, and are left.
ImportOptions import_options(const ModelFlags& flags);
PassOptions pass_options(const PassFlags& flags);

/// `N` or `MIN..MAX`
Interval parse_bounds(std::string_view text);
/// `1x3x224x224`
Ints parse_shape(std::string_view text);

/// Whether some product is to be computed in integers.
bool quantizes(const BuildFlags& flags);
/// Whether the result has less precision than the model.
bool is_lossy(const BuildFlags& flags);
/// Refuses flags that would do nothing for the target.
void check_target_flags(const BuildFlags& flags);

/// `limit` is --max-arena, such as `512kB` or `8MiB`; nothing if that is not given.
std::optional<int64_t> arena_limit(const std::string& limit);
/// Logs it if so.
bool exceeds_arena(int64_t bytes, std::optional<int64_t> limit);

}  // namespace ingot::cli
