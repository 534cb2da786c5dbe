#include "options.h"

#include <stdlib.h>
#include <string.h>

#include "numbers.h"

static bool expected(const char *name, const char *value, const char *what) {
    return FAIL("--%s is \"%s\", but expected %s", name, value, what);
}

static bool set_help(Arguments *arguments, const char *name, const char *value) {
    (void)name;
    (void)value;
    arguments->help = true;
    return true;
}

static bool set_session_option(Arguments *arguments, const char *name, const char *value) {
    return succeeded(tallow_options_set(arguments->session_options, name, value));
}

static bool set_output(Arguments *arguments, const char *name, const char *value) {
    arguments->output_folder = value;
    return value[0] || expected(name, value, "a folder");
}

static bool add_only(Arguments *arguments, const char *name, const char *value) {
    (void)name;
    arguments->only.items[arguments->only.count++] = value;
    return true;
}

static bool set_trace(Arguments *arguments, const char *name, const char *value) {
    arguments->trace_path = value;
    return value[0] || expected(name, value, "a file");
}

static bool set_size(Arguments *arguments, const char *name, const char *value) {
    int64_t sizes[2];
    int count = parse_sizes(value, sizes, COUNT_OF(sizes));
    if (count < 1 || sizes[0] == 0 || sizes[count - 1] == 0) {
        return expected(name, value, "WIDTHxHEIGHT, such as 640x480, or one size for both");
    }
    arguments->picture.width = sizes[0];
    arguments->picture.height = sizes[count - 1];
    return true;
}

static bool set_channel_values(ChannelValues *values, const char *name, const char *value) {
    values->count = parse_reals(value, values->values, TALLOW_PIXEL_CHANNELS);
    return values->count > 0 ||
           expected(name, value, "a number such as 127.5 or 1/255, or one a channel with commas");
}

static bool set_mean(Arguments *arguments, const char *name, const char *value) {
    return set_channel_values(&arguments->picture.mean, name, value);
}

static bool set_scale(Arguments *arguments, const char *name, const char *value) {
    return set_channel_values(&arguments->picture.scale, name, value);
}

static bool set_channels(Arguments *arguments, const char *name, const char *value) {
    arguments->picture.channels = channel_order_named(value);
    return arguments->picture.channels || expected(name, value, "rgb, bgr, rgba, bgra or grey");
}

static bool set_layout(Arguments *arguments, const char *name, const char *value) {
    bool first = strcasecmp(value, "nchw") == 0;
    arguments->picture.layout = first ? LAYOUT_CHANNELS_FIRST : LAYOUT_CHANNELS_LAST;
    return first || strcasecmp(value, "nhwc") == 0 || expected(name, value, "nchw or nhwc");
}

static bool add_shape(Arguments *arguments, const char *name, const char *value) {
    NamedShape *shape = &arguments->shapes[arguments->shape_count];
    const char *equals = strrchr(value, '=');
    shape->rank = equals ? parse_sizes(equals + 1, shape->sizes, TALLOW_MAX_RANK) : -1;
    if (shape->rank < 0) {
        return expected(name, value, "an input's name and sizes, such as image=1x3x480x640");
    }
    shape->name = text_format("%.*s", (int)(equals - value), value);
    arguments->shape_count++;
    return true;
}

static bool set_runs(Arguments *arguments, const char *name, const char *value) {
    return (parse_sizes(value, &arguments->runs, 1) == 1 && arguments->runs > 0) ||
           expected(name, value, "a count of at least 1");
}

static bool set_duration(double *seconds, const char *name, const char *value) {
    return (parse_reals(value, seconds, 1) == 1 && *seconds > 0) ||
           expected(name, value, "a number above 0");
}

static bool set_seconds(Arguments *arguments, const char *name, const char *value) {
    return set_duration(&arguments->seconds, name, value);
}

static bool set_timeout(Arguments *arguments, const char *name, const char *value) {
    return set_duration(&arguments->timeout, name, value);
}

static bool set_memory_budget(Arguments *arguments, const char *name, const char *value) {
    (void)name;
    bool is_set =
        succeeded(tallow_options_set(arguments->session_options, "memory_budget", value)) &&
        succeeded(tallow_options_set(arguments->reference_options, "memory_budget", value));
    arguments->picture.budget = tallow_options_memory_budget(arguments->session_options);
    return is_set;
}

static bool set_top(Arguments *arguments, const char *name, const char *value) {
    return parse_sizes(value, &arguments->top_steps, 1) == 1 || expected(name, value, "a count");
}

static bool set_against(Arguments *arguments, const char *name, const char *value) {
    const char *equals = strchr(value, '=');
    if (!equals) {
        return expected(name, value, "a setting and its value, such as device=cuda");
    }
    char *setting = text_format("%.*s", (int)(equals - value), value);
    bool set = succeeded(tallow_options_set(arguments->reference_options, setting, equals + 1));
    free(setting);
    return set;
}

static bool set_tolerance(Arguments *arguments, const char *name, const char *value) {
    return (parse_reals(value, &arguments->tolerance, 1) == 1 && arguments->tolerance >= 0) ||
           expected(name, value, "a number of 0 or more");
}

static bool set_first(Arguments *arguments, const char *name, const char *value) {
    return parse_sizes(value, &arguments->first, 1) == 1 || expected(name, value, "a count");
}

static bool set_format(Arguments *arguments, const char *name, const char *value) {
    (void)value;
    *(strcmp(name, "json") == 0 ? &arguments->json : &arguments->dot) = true;
    return !(arguments->json && arguments->dot) || FAIL("--json and --dot exclude each other");
}

static const Option OPTIONS[] = {
    {"against", 0, "NAME=VALUE", OPTIONS_COMPARE, set_against,
     .help = "a setting of the reference, such as device=cuda; repeatable"},
    {"tolerance", 0, "ERROR", OPTIONS_COMPARE, set_tolerance,
     .help = "default 1e-4, or 5e-3 with fast or with narrow numbers"},
    {"first", 0, "COUNT", OPTIONS_COMPARE, set_first,
     .help = "list this many values that drift (default 10)"},
    {"output", 'o', "FOLDER", OPTIONS_OUTPUT, set_output,
     .help = "save each output there as a .npy file", .path = PATH_FOLDER},
    {"only", 0, "OUTPUT", OPTIONS_OUTPUT, add_only,
     .help = "print and save only this output; repeatable"},
    {"shape", 's', "NAME=SIZES", OPTIONS_SHAPE, add_shape,
     .help = "an input's shape, such as image=1x3x480x640; repeatable"},
    {"runs", 'n', "COUNT", OPTIONS_TIMING, set_runs, .help = "time this many runs"},
    {"seconds", 0, "TIME", OPTIONS_TIMING, set_seconds, .help = "or run for this long (default 2)"},
    {"top", 0, "COUNT", OPTIONS_TIMING, set_top,
     .help = "list only the slowest steps; 0 for no profile"},
    {"trace", 0, "FILE", OPTIONS_TIMING, set_trace, .help = "write a timeline that Perfetto opens",
     .path = PATH_FILE},
    {"dot", 0, NULL, OPTIONS_DOT, set_format, .help = "print the steps as a graph for Graphviz"},
    {"json", 0, NULL, OPTIONS_JSON, set_format, .help = "print the report as JSON"},
    {"size", 0, "WIDTHxHEIGHT", OPTIONS_PICTURE, set_size,
     .help = "resize pictures (default: as the model fixes it)"},
    {"mean", 0, "M[,M,M]", OPTIONS_PICTURE, set_mean,
     .help = "subtract from pixels of 0 to 255 (default 0)"},
    {"scale", 0, "S[,S,S]", OPTIONS_PICTURE, set_scale,
     .help = "then multiply by this (default 1)"},
    {"channels", 0, "ORDER", OPTIONS_PICTURE, set_channels, .help = "rgb, bgr, rgba, bgra or grey",
     .choices = "rgb bgr rgba bgra grey"},
    {"layout", 0, "LAYOUT", OPTIONS_PICTURE, set_layout,
     .help = "nchw or nhwc (default: as the model fixes it)", .choices = "nchw nhwc"},
    {"threads", 't', "COUNT", OPTIONS_SESSION, set_session_option,
     .help = "threads to use (default 0: all usable cores)"},
    {"device", 0, "DEVICE", OPTIONS_SESSION, set_session_option,
     .help = "cpu, cuda, cuda:N or auto (default: TALLOW_DEVICE, else auto)",
     .choices = "auto cpu cuda"},
    {"precision", 0, "PRECISION", OPTIONS_SESSION, set_session_option,
     .help = "f32 (default) or fast", .choices = "f32 fast"},
    {"isa", 0, "SET", OPTIONS_SESSION, set_session_option,
     .help = "auto (default), avx512, avx2, neon, portable or reference",
     .choices = "auto avx512 avx2 neon portable reference"},
    {"disable", 0, "PASSES", OPTIONS_SESSION, set_session_option,
     .help = "optimizer passes to switch off, with commas; or all", .choices = "all"},
    {"memory-budget", 0, "SIZE", OPTIONS_LIMITS, set_memory_budget,
     .help = "fail if the model needs more memory, such as 500MB"},
    {"timeout", 0, "SECONDS", OPTIONS_LIMITS, set_timeout,
     .help = "fail if opening the model, or one run, takes longer"},
    {"help", 'h', NULL, OPTIONS_ALWAYS, set_help, .help = "print this help"},
};

_Static_assert(COUNT_OF(OPTIONS) <= MOST_OPTIONS, "the parser has room for every option");

const Option *option_after(const Option *option, unsigned groups) {
    for (option = option ? option + 1 : OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++) {
        if (option->group & (groups | OPTIONS_ALWAYS)) {
            return option;
        }
    }
    return NULL;
}
