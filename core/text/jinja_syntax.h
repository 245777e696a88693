// A parsed template.
#pragma once

#include "core/text/jinja_value.h"

namespace ingot::text::jinja {

/// With what the operands are.
enum class Form {
  constant,
  variable,
  list,
  tuple,
  dict,        // a key and its item, in turn
  attribute,   // the owner
  item,        // the owner, the key
  slice,       // the owner, start, stop, step
  call,        // the callee, the arguments
  filter,      // the input, the arguments
  test,        // the same
  captured,    // none: this is the text of the block that a filter is applied to
  sign,        // the number
  negation,    // the condition
  arithmetic,  // both sides
  logical,     // both sides
  concatenation,
  comparison,   // a chain
  conditional,  // the condition, then either value
};

struct Expression {
  Form form = Form::constant;
  /// Of the variable, attribute, filter or test; or the operator.
  std::string name;
  std::vector<Expression> operands;
  /// One for each operand but the first: an argument's name, `*`, `**` or nothing; or a comparison's operator.
  std::vector<std::string> labels;
  Value constant;
  int height = 0;
};

struct Statement;

struct Block {
  std::vector<Statement> statements;
  /// Of a block with a scope of its own: the variables that are undefined until it sets them.
  std::vector<std::string> hidden;
};

/// With its `targets`; its `values`; and its `blocks`.
enum class Tag {
  print,      // none; the value; none
  branch,     // none; the conditions; one for each, and that of `else`
  loop,       // the variable; the sequence, the filter; the body, that of `else`
  set,        // the variable; the value; none, or what is captured
  filter,     // none; the value; what is captured
  with,       // the variables; their values; the body
  macro,      // the parameters; the defaults of the last ones; the body
  call,       // the parameters of `caller`; their defaults, and then the call; its body
  leave,      // break
  next_turn,  // continue
};

struct Statement {
  Tag tag;
  int line;
  std::vector<Expression> targets, values;
  std::vector<Block> blocks;
  /// Of a macro.
  std::string name;
  bool takes_varargs = false, takes_kwargs = false;
  /// Of a loop.
  bool is_recursive = false;
};

Block parse(std::string_view source);
/// Fills in `hidden`.
void find_hidden_variables(Block& root);

}  // namespace ingot::text::jinja
