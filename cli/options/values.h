// Values as people type them. Each function refuses a text of another form.
#pragma once

#include "core/compiler/options.h"

namespace ingot::cli {

/// `N` or `MIN..MAX`
Interval parse_bounds(std::string_view text);
/// `1x3x224x224`
Ints parse_shape(std::string_view text);
/// `NAME=` and then one of the two above. A name may be given only once.
void store_dim(const std::string& text, std::map<std::string, Interval>& dims);
void store_shape(const std::string& text, std::map<std::string, ShapeBounds>& shapes);

/// `conv=int8`
void store_op_precision(const std::string& text, compiler::OpPrecisions& precisions);
/// `cse=off`
void store_pass_switch(const std::string& text, compiler::PassChoices& passes);
/// `NODE=CHOICE`
quant::Override parse_override(const std::string& text);

/// `512kB` or `8MiB`
int64_t parse_bytes(const std::string& text);
/// `5%`, as a share.
double parse_percentage(const std::string& text);

}  // namespace ingot::cli
