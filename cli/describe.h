// The types and shapes of values, as text.
#pragma once

#include "common.h"

// A tensor's type and shape. `shape` has room for TALLOW_MAX_RANK sizes.
tallow_value_info tensor_info(const char *name, const tallow_tensor *tensor, tallow_size *shape);

// Such as "float32[1, 3, height, width]", with "?" for what is unknown.
char *describe_value(const tallow_value_info *value);
char *describe_tensor(const tallow_tensor *tensor);
