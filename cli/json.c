#include "json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "numbers.h"
#include "progress.h"
#include "terminal.h"

enum {
    REPLACEMENT = 0xFFFD,
    HIGH_SURROGATE = 0xD800,
    LOW_SURROGATE = 0xDC00,
    SURROGATE_BITS = 10,
    FIRST_PAIRED = 0x10000,
};

static void write_escape(const Json *json, Character character, unsigned char first_byte) {
    unsigned code = (unsigned)character.code;
    if (character.size == 0) {
        code = json->lossless ? LOW_SURROGATE + first_byte : REPLACEMENT;
    }
    if (code >= FIRST_PAIRED) {
        code -= FIRST_PAIRED;
        fprintf(json->stream, "\\u%04x", HIGH_SURROGATE + (code >> SURROGATE_BITS));
        code = LOW_SURROGATE + code % (1U << SURROGATE_BITS);
    }
    fprintf(json->stream, "\\u%04x", code);
}

static void write_string(const Json *json, tallow_string string) {
    fputc('"', json->stream);
    for (size_t at = 0; at < string.size;) {
        const char *next = string.bytes + at;
        Character character = character_at(next, string.size - at);
        if (*next == '"' || *next == '\\') {
            fputc('\\', json->stream);
        }
        if (character.width >= 0) {
            fwrite(next, 1, character.size, json->stream);
        } else {
            write_escape(json, character, (unsigned char)*next);
        }
        at += character.size > 0 ? character.size : 1;
    }
    fputc('"', json->stream);
}

static void separate(Json *json, bool starts_line) {
    if (json->needs_comma) {
        fputs(starts_line ? "," : ", ", json->stream);
    }
    if (starts_line) {
        fputs("\n  ", json->stream);
    }
}

void json_key(Json *json, tallow_string key) {
    separate(json, /*starts_line=*/false);
    write_string(json, key);
    fputs(": ", json->stream);
    json->has_key = true;
}

static void start_value(Json *json, const char *key, bool is_object) {
    if (key) {
        json_key(json, (tallow_string){key, strlen(key)});
    }
    if (!json->has_key) {
        separate(json, is_object && json->depth > 0 && !json->one_line);
    }
    json->has_key = false;
    json->needs_comma = true;
}

static void write_word(Json *json, const char *key, const char *word) {
    start_value(json, key, /*is_object=*/false);
    fputs(word, json->stream);
}

void json_open(Json *json, const char *key, char bracket) {
    if (json->depth == 0 && json->stream == stdout) {
        progress_make_way();
    }
    start_value(json, key, bracket == '{');
    fputc(bracket, json->stream);
    json->needs_comma = false;
    json->depth++;
}

void json_close(Json *json, char bracket) {
    fputc(bracket, json->stream);
    json->needs_comma = true;
    json->depth--;
}

void json_end(Json *json) {
    json_close(json, '}');
    fputc('\n', json->stream);
}

void json_string(Json *json, const char *key, tallow_string string) {
    start_value(json, key, /*is_object=*/false);
    write_string(json, string);
}

void json_text(Json *json, const char *key, const char *text) {
    json_string(json, key, (tallow_string){text, strlen(text)});
}

void json_texts(Json *json, const char *key, const char *const *texts, size_t count) {
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++) {
        json_text(json, NULL, texts[i]);
    }
    json_close(json, ']');
}

void json_integer(Json *json, const char *key, int64_t integer) {
    start_value(json, key, /*is_object=*/false);
    fprintf(json->stream, "%" PRId64, integer);
}

void json_number(Json *json, const char *key, double number) {
    if (isfinite(number)) {
        start_value(json, key, /*is_object=*/false);
        fprintf(json->stream, "%.15g", number);
    } else {
        json_null(json, key);
    }
}

void json_truth(Json *json, const char *key, bool truth) {
    write_word(json, key, truth ? "true" : "false");
}

void json_null(Json *json, const char *key) {
    write_word(json, key, "null");
}

void json_element(Json *json, const char *key, tallow_dtype dtype, const void *data,
                  int64_t index) {
    double number = tallow_element_get(dtype, data, index);
    if (isfinite(number)) {
        char *text = element_exact_text(dtype, data, index);
        write_word(json, key, text);
        free(text);
        return;
    }
    const char *infinity = number < 0 ? "-Infinity" : "Infinity";
    (json->lossless ? write_word : json_text)(json, key, isnan(number) ? "NaN" : infinity);
}

static void describe_shape(Json *json, const tallow_value_info *value) {
    if (value->rank < 0) {
        json_null(json, "shape");
        return;
    }
    json_open(json, "shape", '[');
    for (int axis = 0; axis < value->rank; axis++) {
        if (value->shape[axis].value >= 0) {
            json_integer(json, NULL, value->shape[axis].value);
        } else {
            json_text(json, NULL, value->shape[axis].expression);
        }
    }
    json_close(json, ']');
}

void json_describe(Json *json, const tallow_value_info *value) {
    static const char *const KINDS[] = {[TALLOW_KIND_TENSOR] = "tensor",
                                        [TALLOW_KIND_SEQUENCE] = "sequence",
                                        [TALLOW_KIND_MAP] = "map",
                                        [TALLOW_KIND_ABSENT] = "absent"};
    json_text(json, "name", value->name);
    json_text(json, "kind", KINDS[value->kind]);
    if (value->dtype == TALLOW_UNDEFINED) {
        json_null(json, "dtype");
    } else {
        json_text(json, "dtype", tallow_dtype_name(value->dtype));
    }
    describe_shape(json, value);
    if (value->key != TALLOW_UNDEFINED) {
        json_text(json, "key", tallow_dtype_name(value->key));
    }
    if (value->optional) {
        json_truth(json, "optional", true);
    }
}

void json_start_text(Json *json, JsonText *text) {
    json->stream = require_memory(open_memstream(&text->bytes, &text->size));
}

void json_finish_text(Json *json) {
    bool complete = !ferror(json->stream);
    require_memory(fclose(json->stream) == 0 && complete ? json : NULL);
}
