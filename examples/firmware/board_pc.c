#include <stdio.h>

#include "board.h"

int board_read(void* data, size_t bytes) {
  static FILE* input;
  if (input == NULL) input = fopen("input.bin", "rb");
  return input != NULL && fread(data, 1, bytes, input) == bytes;
}

void board_write(const void* data, size_t bytes) {
  static FILE* output;
  if (output == NULL) output = fopen("output.bin", "wb");
  if (output != NULL) fwrite(data, 1, bytes, output);
}

int board_fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  return 1;
}
