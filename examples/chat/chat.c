// Chats with a language model. Each line of standard input is a turn.
//
//   ingot compile model.gguf --target native --emit shared -o libassistant.so
//   cc chat.c -I. -L. -lassistant -Wl,-rpath,'$ORIGIN' -o chat
#include <stdio.h>
#include <string.h>

#include "assistant.h"

static int print(const char* piece, size_t bytes, void* stream) {
  return fwrite(piece, 1, bytes, stream) != bytes || fflush(stream) != 0;
}

int main(void) {
  assistant_text* model = assistant_text_create(/*threads=*/0);
  int status = model == NULL ? 2 : assistant_text_set(model, "temperature", "0");
  for (char line[4096]; status == 0 && fgets(line, sizeof line, stdin) != NULL; puts("")) {
    line[strcspn(line, "\r\n")] = 0;
    status = assistant_chat(model, line, print, stdout);
  }
  if (status != 0) fprintf(stderr, "%s\n", assistant_text_error(model));
  assistant_text_destroy(model);
  return status;
}
