#pragma once

namespace ingot {

/// From now on, Ctrl-C and its kin first remove what is unfinished(), and a mapped file that is cut short is an error.
/// Call it before any other thread starts.
void clean_up_on_signals();

}  // namespace ingot
