#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/pool.h"
#include "session/api.h"
#include "session/devices.h"

enum { DECIMAL = 10 };

static const tallow_options DEFAULTS = {.isa = "auto"};

tallow_options options_or_defaults(const tallow_options *options) {
    return options ? *options : DEFAULTS;
}

static bool set_device(tallow_options *options, const char *value, Error *error) {
    DeviceChoice choice;
    if (!device_choose(value, &choice, error)) {
        return false;
    }
    (void)snprintf(options->device, sizeof options->device, "%s", value);
    return true;
}

static bool set_threads(tallow_options *options, const char *value, Error *error) {
    char *end = NULL;
    long threads = strtol(value, &end, DECIMAL);
    if (end == value || *end || threads < 0 || threads > POOL_MAX_THREADS) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT,
                    "threads must be a whole number from 0 to %d, not \"%s\"", POOL_MAX_THREADS,
                    value);
    }
    options->threads = (int)threads;
    return true;
}

static bool set_memory_budget(tallow_options *options, const char *value, Error *error) {
    static const struct {
        const char *name;
        size_t bytes;
    } UNITS[] = {{"", 1},          {"kB", 1000},     {"MB", 1000000}, {"GB", 1000000000},
                 {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}};
    char *unit = NULL;
    long long amount = strtoll(value, &unit, DECIMAL);
    for (int i = 0; unit != value && amount >= 0 && i < COUNT_OF(UNITS); i++) {
        size_t bytes = 0;
        if (strcasecmp(unit + (*unit == ' '), UNITS[i].name) == 0 &&
            !__builtin_mul_overflow(amount, UNITS[i].bytes, &bytes)) {
            options->memory_budget = bytes;
            return true;
        }
    }
    return FAIL(error, TALLOW_ERROR_ARGUMENT,
                "memory_budget must be a whole number of bytes, kB, MB, GB, KiB, MiB or GiB, such "
                "as \"500MB\", not \"%s\"",
                value);
}

static bool set_precision(tallow_options *options, const char *value, Error *error) {
    bool is_fast = strcmp(value, "fast") == 0;
    if (!is_fast && strcmp(value, "f32") != 0) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "unknown precision \"%s\"; expected f32 or fast",
                    value);
    }
    options->precision = is_fast ? PRECISION_FAST : PRECISION_F32;
    return true;
}

static bool set_isa(tallow_options *options, const char *value, Error *error) {
    if (!cpu_check_isa(value, error)) {
        return false;
    }
    (void)snprintf(options->isa, sizeof options->isa, "%s", value);
    return true;
}

static bool set_disable(tallow_options *options, const char *value, Error *error) {
    PassSet passes = 0;
    if (!opt_parse_passes(value, &passes, error)) {
        return false;
    }
    options->disabled = passes;
    return true;
}

static const struct {
    const char *name;
    bool (*set)(tallow_options *options, const char *value, Error *error);
} OPTIONS[] = {
    {"device", set_device}, {"threads", set_threads}, {"precision", set_precision},
    {"isa", set_isa},       {"disable", set_disable}, {"memory_budget", set_memory_budget},
};

tallow_status tallow_options_create(tallow_options **options) {
    if (!api_require(options, "options")) {
        return api_status(false);
    }
    *options = memory_obtain(sizeof **options, api_error());
    if (!*options) {
        return api_status(false);
    }
    **options = DEFAULTS;
    return TALLOW_OK;
}

void tallow_options_release(tallow_options *options) {
    if (options) {
        arena_release(&options->arena);
        memory_free(options);
    }
}

tallow_status tallow_options_set(tallow_options *options, const char *name, const char *value) {
    if (!api_require(options, "options") || !api_require(name, "name") ||
        !api_require(value, "value")) {
        return api_status(false);
    }
    Error *error = api_error();
    for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
        if (strcmp(name, OPTIONS[i].name) == 0) {
            return api_status(OPTIONS[i].set(options, value, error));
        }
    }
    error_set(error, TALLOW_ERROR_ARGUMENT, "unknown option \"%s\"; expected one of", name);
    for (int i = 0; i < COUNT_OF(OPTIONS); i++) {
        error_append(error, "%s %s", i ? "," : "", OPTIONS[i].name);
    }
    return api_status(false);
}

size_t tallow_options_memory_budget(const tallow_options *options) {
    return options ? options->memory_budget : 0;
}
