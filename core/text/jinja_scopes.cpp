// Jinja decides where a variable lives before it runs. One that a scope sets before reading it, outside any `if`, hides
// the global of that name from the start: also from the loops and macros that run before it is set.
#include <set>

#include "core/text/jinja_syntax.h"

namespace ingot::text::jinja {
namespace {

class Frame {
 public:
  explicit Frame(const Frame* outer) : outer_(outer) {}

  void analyze(Block& block) {
    visit(block, &block);
    descend(block);
  }

 private:
  void mention(const Expression& expression) {
    if (expression.form == Form::variable) names_.insert(expression.name);
    for (const Expression& operand : expression.operands) mention(operand);
  }

  void store(const std::string& name, Block* owner) {
    bool is_known = false;
    for (const Frame* frame = this; frame != nullptr; frame = frame->outer_, spend(1))
      is_known |= frame->names_.contains(name);
    if (!is_known && owner != nullptr) owner->hidden.push_back(name);
    names_.insert(name);
  }

  void store(const Expression& target, Block* owner) {
    if (target.form == Form::variable) return store(target.name, owner);
    if (target.form == Form::attribute) return mention(target);
    for (const Expression& part : target.operands) store(part, owner);
  }

  /// Inside an `if` there is no `owner`.
  void visit(const Block& block, Block* owner) {
    for (const Statement& each : block.statements) {
      if (each.tag == Tag::macro) {
        store(each.name, owner);
      } else if (each.tag == Tag::loop || each.tag == Tag::call) {
        mention(each.tag == Tag::loop ? each.values.front() : each.values.back());
      } else {
        for (const Expression& value : each.values) mention(value);
      }
      if (each.tag == Tag::set) store(each.targets[0], owner);
      if (each.tag != Tag::branch) continue;
      for (const Block& branch : each.blocks) visit(branch, nullptr);
    }
  }

  void descend(Block& block) {
    for (Statement& each : block.statements) {
      for (Block& inner : each.blocks) {
        if (each.tag == Tag::branch) {
          descend(inner);
          continue;
        }
        Frame frame(this);
        if (each.tag != Tag::set && &inner == each.blocks.data()) {
          for (const Expression& parameter : each.targets) frame.mention(parameter);
        }
        frame.analyze(inner);
      }
    }
  }

  const Frame* outer_;
  std::set<std::string_view> names_;
};

}  // namespace

void find_hidden_variables(Block& root) { Frame(nullptr).analyze(root); }

}  // namespace ingot::text::jinja
