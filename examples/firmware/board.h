// All that these programs need of the machine that they run on.
#pragma once

#include <stddef.h>

// Reads the next `bytes` of the file input.bin. Returns 0 at its end.
int board_read(void* data, size_t bytes);
// Appends to the file output.bin.
void board_write(const void* data, size_t bytes);
// Prints the message, and returns the exit status of a failure.
int board_fail(const char* message);
