/* The version, and errors. */
#ifndef TALLOW_BASE_H
#define TALLOW_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TALLOW_API extern "C" __attribute__((visibility("default")))
#else
#define TALLOW_API __attribute__((visibility("default")))
#endif

#define TALLOW_VERSION "0.1.0"

/* The most axes that a tensor may have. */
#define TALLOW_MAX_RANK 12

/* The version of the library in use, in the form of TALLOW_VERSION. */
TALLOW_API const char *tallow_version(void);

typedef enum tallow_status {
    TALLOW_OK = 0,
    TALLOW_ERROR_ARGUMENT,    /* the call itself is wrong: a null pointer, an unknown option */
    TALLOW_ERROR_FILE,        /* a file cannot be read */
    TALLOW_ERROR_MODEL,       /* the bytes are not a valid ONNX model */
    TALLOW_ERROR_UNSUPPORTED, /* the model is valid, but uses something that Tallow lacks */
    TALLOW_ERROR_INPUT,       /* the inputs do not suit the model */
    TALLOW_ERROR_MEMORY,      /* memory, or the session's budget for it, ran out */
    TALLOW_ERROR_DEVICE,      /* the device cannot be used */
    TALLOW_ERROR_CANCELLED,   /* the thread's check said to stop; see cancel.h */
    TALLOW_ERROR_TIMEOUT,     /* the thread's deadline has passed */
} tallow_status;

/* Why this thread's latest failed call failed. Valid until its next call fails. */
TALLOW_API const char *tallow_last_error(void);

#endif
