/* What a model's file says of itself. None of it is checked against the graph. */
#ifndef TALLOW_ABOUT_H
#define TALLOW_ABOUT_H

#include "session.h"

typedef struct tallow_property {
    const char *key;
    const char *value;
} tallow_property;

/* A text that the file leaves out is "". One that holds a zero byte ends there. */
typedef struct tallow_about {
    const char *producer;
    const char *domain;
    const char *description;
    const char *graph_name;
    const char *graph_description;
    int64_t version; /* -1 if the file gives none */

    const tallow_property *properties; /* the model's metadata, in the file's order */
    size_t property_count;

    /* Declared types and shapes. The expression of a size is its declared name, or "". The inputs
     * include the weights that may be overridden. */
    const tallow_value_info *inputs;
    size_t input_count;
    const tallow_value_info *outputs;
    size_t output_count;

    const char *const *data_files; /* of external data, from the model's folder; each once */
    size_t data_file_count;
} tallow_about;

TALLOW_API const tallow_about *tallow_session_about(const tallow_session *session);

#endif
