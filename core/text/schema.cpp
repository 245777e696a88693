#include "core/text/schema.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/error.h"
#include "core/text/json.h"
#include "core/text/number_grammar.h"

namespace ingot::text {
namespace {

using Keywords = std::initializer_list<std::string_view>;
using Symbol = Grammar::Symbol;

/// The keywords that restrict a value. Any other is a note.
const Keywords kKept = {"type",
                        "enum",
                        "const",
                        "$ref",
                        "anyOf",
                        "oneOf",
                        "allOf",
                        "properties",
                        "required",
                        "additionalProperties",
                        "items",
                        "prefixItems",
                        "minItems",
                        "maxItems",
                        "minLength",
                        "maxLength",
                        "minimum",
                        "maximum",
                        "exclusiveMinimum",
                        "exclusiveMaximum"};
const Keywords kRefused = {"$dynamicRef",
                           "$recursiveRef",
                           "additionalItems",
                           "contains",
                           "dependencies",
                           "dependentRequired",
                           "dependentSchemas",
                           "if",
                           "maxProperties",
                           "minProperties",
                           "multipleOf",
                           "not",
                           "pattern",
                           "patternProperties",
                           "propertyNames",
                           "unevaluatedItems",
                           "unevaluatedProperties",
                           "uniqueItems"};
const Keywords kTypes = {"null", "boolean", "integer", "number", "string", "array", "object"};

bool is_among(std::string_view word, Keywords words) { return std::ranges::count(words, word) > 0; }

std::vector<std::string> types_of(const Json& schema) {
  const Json* type = schema.find("type");
  if (type == nullptr) return {kTypes.begin(), kTypes.end()};
  std::vector<std::string> names;
  for (const Json& name : type->kind == Json::Kind::array ? type->items : std::vector{*type}) {
    if (!is_among(name.text, kTypes)) throw Error(Status::invalid, "there is no type " + name.written());
    names.push_back(name.text);
  }
  return names;
}

bool has_type(const Json& value, std::string_view type) {
  constexpr std::string_view kNames[] = {"null", "boolean", "number", "string", "array", "object"};
  return type == kNames[static_cast<int>(value.kind)] ||
         (type == "integer" && value.kind == Json::Kind::number && value.number() == std::floor(value.number()));
}

/// Empty if the schema does not list its values.
std::vector<Json> listed_values(const Json& schema) {
  if (const Json* only = schema.find("const")) return {*only};
  return schema.find("enum") != nullptr ? schema.find("enum")->items : std::vector<Json>();
}

const std::vector<Json>& items_of(const Json& schema, std::string_view keyword) {
  static const std::vector<Json> none;
  return schema.find(keyword) != nullptr ? schema.find(keyword)->items : none;
}

class SchemaReader {
 public:
  SchemaReader(const Json& root, Grammar& grammar) : root_(root), g_(grammar) {
    constexpr int64_t kMostIndent = 16;
    space_ = g_.rule({{}, {g_.one_of(" ")}, {g_.one_of("\n"), g_.repeated(g_.one_of(" \t"), 0, kMostIndent)}});
    comma_ = g_.rule({{g_.one_of(","), space_}});
    colon_ = g_.rule({{g_.one_of(":"), g_.repeated(g_.one_of(" "), 0, 1)}});
    const Symbol more = g_.one_of("\x80-\xBF");
    const Symbol hex = g_.one_of("0-9a-fA-F");
    const Symbol not_surrogate = g_.rule({{g_.one_of("0-9a-ce-fA-CE-F"), hex}, {g_.one_of("dD"), g_.one_of("0-7")}});
    character_ =
        g_.rule({{g_.one_of(" -!#-[]-~")},
                 {g_.one_of("\\"), g_.rule({{g_.one_of("\"\\/bfnrt")}, {g_.one_of("u"), not_surrogate, hex, hex}})},
                 {g_.one_of("\xC2-\xDF"), more},
                 {g_.one_of("\xE0"), g_.one_of("\xA0-\xBF"), more},
                 {g_.one_of("\xE1-\xEC\xEE\xEF"), more, more},
                 {g_.one_of("\xED"), g_.one_of("\x80-\x9F"), more},
                 {g_.one_of("\xF0"), g_.one_of("\x90-\xBF"), more, more},
                 {g_.one_of("\xF1-\xF3"), more, more, more}});
  }

  Symbol read(const Json& schema) {
    if (schema.kind == Json::Kind::boolean) return schema.text == "true" ? read(anything_) : g_.rule();
    if (schema.kind != Json::Kind::object) throw Error(Status::invalid, "expected a schema, found " + schema.written());
    if (const auto known = rules_.find(&schema); known != rules_.end()) return known->second;
    const Symbol rule = rules_[&schema] = g_.rule();
    for (const Json& member : schema.items) {
      if (is_among(member.key, kRefused) && (member.key != "uniqueItems" || member.text != "false"))
        throw Error(Status::unsupported, "the keyword " + member.key + " is not supported");
    }
    for (const Symbol alternative : alternatives(schema)) g_.add(rule, {alternative});
    return rule;
  }

 private:
  /// The member, if the schema has it. It must then have no other restriction but `partner`.
  static const Json* alone(const Json& schema, std::string_view keyword, std::string_view partner = "") {
    const Json* found = schema.find(keyword);
    for (const Json& member : schema.items) {
      if (found != nullptr && &member != found && member.key != partner && is_among(member.key, kKept))
        throw Error(Status::unsupported, member.key + " is not supported beside " + found->key);
    }
    return found;
  }

  std::vector<Symbol> alternatives(const Json& schema) {
    if (const Json* reference = alone(schema, "$ref")) return {read(target_of(*reference))};
    std::vector<Symbol> all;
    for (const char* keyword : {"anyOf", "oneOf", "allOf"}) {
      const Json* list = alone(schema, keyword);
      if (list == nullptr) continue;
      for (const Json& each : list->items) {
        all.push_back(read(each));
        for (const Json* other = list->items.data(); other != &each && list->key != "anyOf"; ++other) {
          if (list->key == "allOf") throw Error(Status::unsupported, "allOf is supported only with one schema");
          if (!exclude_each_other(each, *other, 0))
            throw Error(Status::unsupported, "the schemas of oneOf must differ in a type or a constant; use anyOf");
        }
      }
      return all;
    }
    const std::vector<std::string> types = types_of(schema);
    if (alone(schema, "const", "type") != nullptr || alone(schema, "enum", "type") != nullptr) {
      for (const Json& value : listed_values(schema)) {
        if (std::ranges::any_of(types, [&](const std::string& type) { return has_type(value, type); }))
          all.push_back(g_.literal(value.written()));
      }
      return all;
    }
    // A schema that describes an object or an array without saying so is still meant to give one.
    const std::string_view implied = schema.find("properties") != nullptr ? "object"
                                     : schema.find("items") != nullptr    ? "array"
                                                                          : "";
    for (const std::string& type : types) {
      if (schema.find("type") != nullptr || implied.empty() || type == implied) all.push_back(of_type(schema, type));
    }
    return all;
  }

  [[nodiscard]] const Json& target_of(const Json& reference) const {
    std::string_view path = reference.text;
    const Json* place = path == "#" || path.starts_with("#/") ? &root_ : nullptr;
    for (size_t slash = 0; place != nullptr && (slash = path.find('/')) != std::string_view::npos;) {
      path.remove_prefix(slash + 1);
      place = place->find(path.substr(0, path.find('/')));
    }
    if (place == nullptr)
      throw Error(Status::unsupported, "$ref " + reference.written() + " names no member of this schema");
    return *place;
  }

  /// Whether it is plain to see that no value fits both.
  [[nodiscard]] bool exclude_each_other(const Json& a, const Json& b, int depth) const {
    constexpr int kMostDepth = 8;
    if (depth > kMostDepth) return false;
    if (a.find("$ref") != nullptr) return exclude_each_other(target_of(*a.find("$ref")), b, depth + 1);
    if (b.find("$ref") != nullptr) return exclude_each_other(a, target_of(*b.find("$ref")), depth + 1);
    const auto share = [](const auto& some, const auto& others, auto are_alike) {
      return std::ranges::find_first_of(some, others, are_alike) != some.end();
    };
    const auto overlap = [](const std::string& x, const std::string& y) {
      return x == y || (is_among(x, {"integer", "number"}) && is_among(y, {"integer", "number"}));
    };
    if (!share(types_of(a), types_of(b), overlap)) return true;
    const auto may_be_equal = [](const Json& x, const Json& y) {
      return x.kind == y.kind && (x.kind == Json::Kind::number ? x.number() == y.number() : x.text == y.text);
    };
    if (!listed_values(a).empty() && !listed_values(b).empty())
      return !share(listed_values(a), listed_values(b), may_be_equal);
    if (types_of(a) != std::vector<std::string>{"object"} || a.find("properties") == nullptr ||
        b.find("properties") == nullptr)
      return false;
    return std::ranges::any_of(items_of(a, "required"), [&](const Json& name) {
      const Json* own = a.find("properties")->find(name.text);
      const Json* other = b.find("properties")->find(name.text);
      return own != nullptr && other != nullptr && exclude_each_other(*own, *other, depth + 1);
    });
  }

  /// A lower limit, and an upper one. A very large upper one is lowered, which keeps every text valid.
  static std::pair<int64_t, int64_t> limits(const Json& schema, std::string_view least, std::string_view most) {
    constexpr double kMostCount = 10'000;
    const double low = schema.find(least) != nullptr ? std::max(schema.find(least)->number(), 0.0) : 0;
    if (low > kMostCount) throw Error(Status::unsupported, std::string(least) + " is supported up to 10000");
    return {low, schema.find(most) != nullptr ? std::clamp(schema.find(most)->number(), -1.0, kMostCount)
                                              : Grammar::kEndless};
  }

  Symbol of_type(const Json& schema, std::string_view type) {
    if (type == "null") return g_.literal("null");
    if (type == "boolean") return g_.rule({{g_.literal("true")}, {g_.literal("false")}});
    if (type == "array") return enclosed("[", elements(schema), "]");
    if (type == "object") return enclosed("{", members(schema), "}");
    if (type == "string") {
      const auto [least, most] = limits(schema, "minLength", "maxLength");
      return g_.rule({{g_.one_of("\""), g_.repeated(character_, least, most), g_.one_of("\"")}});
    }
    NumberRange range;
    for (const Json& member : schema.items) {
      const bool excludes = member.key.starts_with("exclusive");
      if (is_among(member.key, {"minimum", "exclusiveMinimum"}) &&
          std::pair(member.number(), excludes) > std::pair(range.low, range.excludes_low))
        std::tie(range.low, range.excludes_low) = std::pair(member.number(), excludes);
      if (is_among(member.key, {"maximum", "exclusiveMaximum"}) &&
          std::pair(-member.number(), excludes) > std::pair(-range.high, range.excludes_high))
        std::tie(range.high, range.excludes_high) = std::pair(member.number(), excludes);
    }
    return number_in(g_, range, type == "integer");
  }

  /// What stands between two brackets: at least one entry, and whether there may be none.
  struct Entries {
    Symbol some;
    bool may_be_empty;
  };

  Symbol enclosed(const char* open, Entries entries, const char* close) {
    const Symbol rule = g_.rule({{g_.one_of(open), space_, entries.some, space_, g_.one_of(close)}});
    if (entries.may_be_empty) g_.add(rule, {g_.one_of(open), g_.one_of(close)});
    return rule;
  }

  Entries elements(const Json& schema) {
    const auto [least, most] = limits(schema, "minItems", "maxItems");
    const std::vector<Json>& first = items_of(schema, "prefixItems");
    const Symbol other = read(schema.find("items") != nullptr ? *schema.find("items") : anything_);
    const int64_t listed = std::min(std::max<int64_t>(std::ssize(first), 1), most);
    if (listed < 1) return {g_.rule(), least == 0 && most == 0};
    Symbol rest = g_.repeated(g_.rule({{comma_, other}}), std::max<int64_t>(least - listed, 0),
                              most == Grammar::kEndless ? most : most - listed);
    for (int64_t at = listed - 1; at > 0; --at) {
      rest = g_.rule({{comma_, read(first[at]), rest}});
      if (at >= least) g_.add(rest, {});
    }
    return {g_.rule({{first.empty() ? other : read(first[0]), rest}}), least == 0};
  }

  /// The members that the schema names come in its order. Others come only where it names none.
  Entries members(const Json& schema) {
    const Json& others =
        schema.find("additionalProperties") != nullptr ? *schema.find("additionalProperties") : anything_;
    const std::vector<Json>& required = items_of(schema, "required");
    std::vector<std::pair<std::string, const Json*>> named;
    for (const Json& member : items_of(schema, "properties")) named.emplace_back(member.key, &member);
    for (const Json& name : required) {
      if (std::ranges::count(named, name.text, &decltype(named)::value_type::first) == 0)
        named.emplace_back(name.text, &others);
    }
    if (named.empty()) {
      const Symbol member = g_.rule({{of_type(anything_, "string"), colon_, read(others)}});
      return {g_.rule({{member, g_.repeated(g_.rule({{comma_, member}}), 0, Grammar::kEndless)}}), true};
    }
    // Going backwards: the members from here on, as the first ones and as those after another.
    Symbol leading = g_.rule();
    Symbol following = g_.rule({{}});
    for (auto each = named.rbegin(); each != named.rend(); ++each) {
      const Symbol from_here = g_.rule({{g_.literal(in_quotes(each->first)), colon_, read(*each->second), following}});
      const bool is_required = std::ranges::count(required, each->first, &Json::text) > 0;
      leading = is_required ? from_here : g_.rule({{from_here}, {leading}});
      following = is_required ? g_.rule({{comma_, from_here}}) : g_.rule({{comma_, from_here}, {following}});
    }
    return {leading, required.empty()};
  }

  const Json& root_;
  Grammar& g_;
  const Json anything_{Json::Kind::object};
  std::map<const Json*, Symbol> rules_;
  Symbol space_, comma_, colon_, character_;
};

}  // namespace

Schema::Schema(std::string_view source) {
  const Json root = Json::parse(source);
  start_ = SchemaReader(root, grammar_).read(root);
  grammar_.finish();
  if (start().missing() == Grammar::kEndless)
    throw Error(Status::invalid, "no value that Ingot can write fits this schema");
}

}  // namespace ingot::text
