// The text functions of the C API, for any prefix. Its PREFIX_text has a TextApi named `api`, and the caller defines
// PREFIX_text_create, which leaves the cause of a failure in `failure`.
#pragma once

#include "backends/cpu/text/text_api.h"

#define INGOT_TEXT_FUNCTIONS(P, failure)                                                                       \
  void P##_text_destroy(P##_text* text) { delete text; }                                                       \
  const char* P##_text_error(const P##_text* text) { return text != nullptr ? text->api.error() : failure; }   \
  int P##_text_set(P##_text* text, const char* name, const char* value) { return text->api.set(name, value); } \
  int64_t P##_tokenize(P##_text* text, const char* source, int64_t* tokens, size_t capacity) {                 \
    return text->api.tokenize(source, tokens, capacity);                                                       \
  }                                                                                                            \
  int64_t P##_embed(P##_text* text, const char* source, float* vector, size_t capacity) {                      \
    return text->api.embed(source, vector, capacity);                                                          \
  }                                                                                                            \
  int P##_generate(P##_text* text, const char* prompt, P##_callback callback, void* user) {                    \
    return text->api.generate(prompt, callback, user);                                                         \
  }                                                                                                            \
  int P##_chat(P##_text* text, const char* message, P##_callback callback, void* user) {                       \
    return text->api.chat(message, callback, user);                                                            \
  }                                                                                                            \
  int P##_add_message(P##_text* text, const char* role, const char* content) {                                 \
    return text->api.add_message(role, content);                                                               \
  }                                                                                                            \
  void P##_clear_chat(P##_text* text) { text->api.clear_chat(); }                                              \
  int64_t P##_dropped_turns(const P##_text* text) { return text->api.dropped_turns(); }
