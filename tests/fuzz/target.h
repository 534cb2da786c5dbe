// What every fuzzer shares.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tallow.h"

// Each fuzzer defines this. It tries one input, and ends the program if it finds a fault.
void fuzz(const uint8_t *data, size_t size);

// Whether the input has been running for so long that its calls are now cancelled.
bool has_had_its_time(void);

// A fault unless the condition holds.
void expect(bool condition, const char *what);

// Whether a call succeeded. A failure without a message is a fault.
bool succeeds(tallow_status status);

// Reads every byte, so that ASan sees memory that is missing or freed.
void touch(const void *bytes, size_t size);
void touch_text(const char *text);
void touch_value(tallow_tensor *value);
