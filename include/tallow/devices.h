/* A device is named "cpu", "cuda:N", "cuda" for cuda:0, or "auto" for the first usable GPU and else
 * the CPU. Where none is named, this thread's default applies, then the variable TALLOW_DEVICE,
 * then "auto". Nothing of CUDA is touched until a GPU or "auto" is used. */
#ifndef TALLOW_DEVICES_H
#define TALLOW_DEVICES_H

#include "base.h"

/* Sets this thread's default device; NULL removes it. Only the name is checked. */
TALLOW_API tallow_status tallow_set_default_device(const char *device);

/* This thread's default device, or NULL. Valid until it is set again. */
TALLOW_API const char *tallow_default_device(void);

/* The CPU, then each GPU; or, if CUDA cannot be used at all, one entry "cuda" that says why. */
typedef struct tallow_devices tallow_devices;

typedef struct tallow_device_info {
    const char *name;
    int usable;
    const char *description; /* what it is, or why it cannot be used and the cure */
} tallow_device_info;

TALLOW_API tallow_status tallow_list_devices(tallow_devices **devices);
TALLOW_API void tallow_devices_release(tallow_devices *devices);
TALLOW_API size_t tallow_devices_count(const tallow_devices *devices);
TALLOW_API const tallow_device_info *tallow_devices_get(const tallow_devices *devices,
                                                        size_t index);

#endif
