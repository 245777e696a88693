#include "core/text/jinja.h"

#include "core/base/error.h"
#include "core/text/jinja_evaluator.h"

namespace ingot::text::jinja {

QuotedText render(std::string_view source, std::span<const Message> messages,
                  const std::map<std::string, std::string>& constants, const Unicode& unicode) {
  const Rendering rendering(unicode);
  Values conversation;
  for (const Message& message : messages) {
    Collection fields;
    fields.set(Value::of_text("role"), Value::of_text(message.role));
    fields.set(Value::of_text("content"), Value::of_text(Text(message.content, true)));
    conversation.push_back(Value::of_collection(Kind::dict, std::move(fields)));
  }
  Variables globals;
  globals["messages"] = Value::of_items(Kind::list, std::move(conversation));
  globals["add_generation_prompt"] = Value::of_bool(true);
  globals["tools"] = globals["documents"] = Value();
  for (const auto& [name, text] : constants) globals[name] = Value::of_text(text);
  const Block root = parse(source);
  try {
    return Evaluator().render(root, globals).whole();
  } catch (const Error& error) {
    if (error.status() != Status::invalid) throw;
  }
  // transformers says "no tools" with None. Templates made for tool use loop over them regardless, and need a list.
  globals["tools"] = Value::of_items(Kind::list, {});
  return Evaluator().render(root, globals).whole();
}

}  // namespace ingot::text::jinja
