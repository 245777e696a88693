#include "core/text/jinja_print.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>

namespace ingot::text::jinja {
namespace {

/// The fewest digits that give the value back.
std::string real_digits(double value) {
  if (std::isnan(value)) return "nan";
  const bool is_fixed = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  char digits[32];
  const auto format = is_fixed ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(digits, std::to_chars(digits, std::end(digits), value, format).ptr);
  return is_fixed && text.find('.') == kNowhere ? text + ".0" : text;
}

std::string hex_escape(char letter, int digits, char32_t code) {
  char text[16];
  std::snprintf(text, sizeof text, "\\%c%0*x", letter, digits, static_cast<unsigned>(code));
  return text;
}

/// Empty for a character that stands for itself.
std::string python_escape(char32_t code, char quote) {
  if (code == '\\' || code == static_cast<char32_t>(quote)) return {'\\', static_cast<char>(code)};
  if (code == '\n' || code == '\r' || code == '\t') return code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
  if (code == ' ' || class_of(code) > CharClass::space) return "";
  return code < 0x100 ? hex_escape('x', 2, code) : code < 0x10000 ? hex_escape('u', 4, code) : hex_escape('U', 8, code);
}

std::string json_escape(char32_t code, bool is_ascii) {
  if (const size_t index = std::u32string_view(U"\"\\\b\f\n\r\t").find(code); index != kNowhere)
    return {'\\', "\"\\bfnrt"[index]};
  if (code >= ' ' && (code < 0x7F || !is_ascii)) return "";
  if (code < 0x10000) return hex_escape('u', 4, code);
  return hex_escape('u', 4, 0xD7C0 + (code >> 10)) + hex_escape('u', 4, 0xDC00 + (code & 0x3FF));
}

template <class Escape>
void write_literal(const Text& text, char quote, Escape escape, Text& out) {
  out.append(std::string_view(&quote, 1));
  for (size_t at = 0, next = 0; at < text.size(); at = next) {
    next = next_character(text.bytes(), at);
    const std::string escaped = escape(code_at(text.bytes(), at));
    escaped.empty() ? out.append(text, at, next) : out.append(escaped, text.is_quoted(at));
  }
  out.append(std::string_view(&quote, 1));
}

void write_repr(const Value& value, Text& out) {
  const Nested nested;
  switch (value.kind()) {
    case Kind::undefined: out.append("Undefined"); return;
    case Kind::none: out.append("None"); return;
    case Kind::boolean: out.append(value.is_true() ? "True" : "False"); return;
    case Kind::integer: out.append(std::to_string(value.integer())); return;
    case Kind::real: out.append(real_digits(value.real())); return;
    case Kind::string: {
      const char quote = value.bytes().find('\'') != kNowhere && value.bytes().find('"') == kNowhere ? '"' : '\'';
      const auto escape = [&](char32_t code) { return python_escape(code, quote); };
      write_literal(value.text(), quote, escape, out.append(value.is_markup() ? "Markup(" : ""));
      out.append(value.is_markup() ? ")" : "");
      return;
    }
    case Kind::list:
    case Kind::tuple:
    case Kind::dict:
      out.append(value.is(Kind::list) ? "[" : value.is(Kind::dict) ? "{" : "(");
      for (size_t i = 0; i < value.items().size(); ++i) {
        if (i > 0) out.append(", ");
        if (value.is(Kind::dict)) write_repr(value.collection().keys[i], out);
        write_repr(value.items()[i], out.append(value.is(Kind::dict) ? ": " : ""));
      }
      out.append(value.is(Kind::list) ? "]" : value.is(Kind::dict) ? "}" : value.length() == 1 ? ",)" : ")");
      return;
    default: refuse("printing " + value.description());
  }
}

std::string json_scalar(const Value& value) {
  if (value.is(Kind::none)) return "null";
  if (value.is(Kind::boolean)) return value.is_true() ? "true" : "false";
  if (value.is(Kind::integer)) return std::to_string(value.integer());
  if (!value.is(Kind::real)) fail_to_be("something that JSON can hold", value);
  if (std::isinf(value.real())) return value.real() < 0 ? "-Infinity" : "Infinity";
  return std::isnan(value.real()) ? "NaN" : real_digits(value.real());
}

void write_json(const Value& value, const JsonStyle& style, int level, Text& out) {
  const Nested nested;
  const auto escape = [&](char32_t code) { return json_escape(code, style.is_ascii); };
  if (value.is(Kind::string)) return write_literal(value.text(), '"', escape, out);
  const bool is_dict = value.is(Kind::dict);
  if (!is_dict && !value.is(Kind::list) && !value.is(Kind::tuple)) {
    out.append(json_scalar(value));
    return;
  }
  Values items = is_dict ? pairs_of(value) : value.elements();
  if (is_dict && style.sorts_keys) sort(items, items, false);
  out.append(is_dict ? "{" : "[");
  for (const Value& item : items) {
    if (&item != items.data()) out.append(style.between_items);
    if (style.indent) out.append("\n").append(repeated(*style.indent, level + 1));
    if (is_dict) {
      const Value& key = item.items()[0];
      write_literal(key.is(Kind::string) ? key.text() : Text(json_scalar(key)), '"', escape, out);
      out.append(style.after_key);
    }
    write_json(is_dict ? item.items()[1] : item, style, level + 1, out);
  }
  if (style.indent && !items.empty()) out.append("\n").append(repeated(*style.indent, level));
  out.append(is_dict ? "}" : "]");
}

}  // namespace

Text to_text(const Value& value) {
  if (value.is(Kind::undefined)) return {};
  return value.is(Kind::string) ? value.text().part(0) : to_repr(value);
}

Text to_repr(const Value& value) {
  Text text;
  write_repr(value, text);
  return text;
}

Text to_json(const Value& value, const JsonStyle& style) {
  Text text;
  write_json(value, style, 0, text);
  return text;
}

}  // namespace ingot::text::jinja
