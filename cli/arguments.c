#include "arguments.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "numbers.h"
#include "terminal.h"

enum {
    DEFAULT_SECONDS = 2,
    OPERAND_CODE = 1,               // getopt's code for a word that is not an option
    FIRST_LONG_CODE = UCHAR_MAX + 1 // options without a letter are numbered from here
};

typedef struct Option {
    const char *name;
    char letter;       // 0 for none
    const char *value; // what the help calls its value; NULL if it takes none
    OptionGroup group;
    bool (*set)(Arguments *arguments, const char *name, const char *value);
    const char *help;
} Option;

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
    values->count = parse_reals(value, values->values, PICTURE_CHANNELS);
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

static bool set_seconds(Arguments *arguments, const char *name, const char *value) {
    return (parse_reals(value, &arguments->seconds, 1) == 1 && arguments->seconds > 0) ||
           expected(name, value, "a number above 0");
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

static bool set_json(Arguments *arguments, const char *name, const char *value) {
    (void)name;
    (void)value;
    arguments->json = true;
    return true;
}

static const Option OPTIONS[] = {
    {"against", 0, "NAME=VALUE", OPTIONS_COMPARE, set_against,
     "a setting of the reference, such as device=cuda; repeatable"},
    {"tolerance", 0, "ERROR", OPTIONS_COMPARE, set_tolerance,
     "default 1e-4, or 5e-3 with fast or with narrow numbers"},
    {"first", 0, "COUNT", OPTIONS_COMPARE, set_first,
     "list this many values that drift (default 10)"},
    {"json", 0, NULL, OPTIONS_COMPARE, set_json, "print every value compared, as JSON"},
    {"output", 'o', "FOLDER", OPTIONS_OUTPUT, set_output, "save each output there as a .npy file"},
    {"shape", 's', "NAME=SIZES", OPTIONS_SHAPE, add_shape,
     "an input's shape, such as image=1x3x480x640; repeatable"},
    {"runs", 'n', "COUNT", OPTIONS_TIMING, set_runs, "time this many runs"},
    {"seconds", 0, "TIME", OPTIONS_TIMING, set_seconds, "or run for this long (default 2)"},
    {"top", 0, "COUNT", OPTIONS_TIMING, set_top, "list only the slowest steps; 0 for no profile"},
    {"size", 0, "WIDTHxHEIGHT", OPTIONS_PICTURE, set_size,
     "resize pictures (default: as the model fixes it)"},
    {"mean", 0, "M[,M,M]", OPTIONS_PICTURE, set_mean,
     "subtract from pixels of 0 to 255 (default 0)"},
    {"scale", 0, "S[,S,S]", OPTIONS_PICTURE, set_scale, "then multiply by this (default 1)"},
    {"channels", 0, "ORDER", OPTIONS_PICTURE, set_channels, "rgb, bgr, rgba, bgra or grey"},
    {"layout", 0, "LAYOUT", OPTIONS_PICTURE, set_layout,
     "nchw or nhwc (default: as the model fixes it)"},
    {"threads", 't', "COUNT", OPTIONS_SESSION, set_session_option,
     "threads to use (default 0: all usable cores)"},
    {"device", 0, "DEVICE", OPTIONS_SESSION, set_session_option,
     "cpu, cuda, cuda:N or auto (default: TALLOW_DEVICE, else auto)"},
    {"precision", 0, "PRECISION", OPTIONS_SESSION, set_session_option, "f32 (default) or fast"},
    {"isa", 0, "SET", OPTIONS_SESSION, set_session_option,
     "auto (default), avx512, avx2, portable or reference"},
    {"disable", 0, "PASSES", OPTIONS_SESSION, set_session_option,
     "optimizer passes to switch off, with commas; or all"},
    {"help", 'h', NULL, OPTIONS_ALWAYS, set_help, "print this help"},
};

static bool is_offered(const Option *option, unsigned groups) {
    return (option->group & (groups | OPTIONS_ALWAYS)) != 0;
}

static int code_of(const Option *option) {
    return option->letter ? option->letter : FIRST_LONG_CODE + (int)(option - OPTIONS);
}

// The options of some groups, as getopt_long takes them.
typedef struct Grammar {
    struct option names[COUNT_OF(OPTIONS) + 1];
    char letters[sizeof "-:" + 2 * COUNT_OF(OPTIONS)];
} Grammar;

static Grammar grammar_of(unsigned groups) {
    // '-' reports operands in place, and ':' tells a missing value from an unknown option.
    Grammar grammar = {.letters = "-:"};
    struct option *name = grammar.names;
    char *letter = strchr(grammar.letters, '\0');
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++) {
        if (!is_offered(option, groups)) {
            continue;
        }
        int has_value = option->value ? required_argument : no_argument;
        *name++ = (struct option){option->name, has_value, NULL, code_of(option)};
        if (option->letter) {
            *letter++ = option->letter;
        }
        if (option->letter && option->value) {
            *letter++ = ':';
        }
    }
    return grammar;
}

static void add_operand(Arguments *arguments, const char *word) {
    if (arguments->model) {
        arguments->inputs[arguments->input_count++] = word;
    } else {
        arguments->model = word;
    }
}

// Acts on the code that getopt_long returned for `word`.
static bool apply(int code, const char *word, Arguments *arguments) {
    if (code == OPERAND_CODE) {
        add_operand(arguments, word);
        return true;
    }
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++) {
        if (code == code_of(option)) {
            return option->set(arguments, option->name, optarg);
        }
    }
    return code == ':' ? FAIL("%s needs a value", word) : FAIL("unknown option %s", word);
}

bool arguments_parse(int count, char **words, unsigned groups, Arguments *arguments) {
    *arguments = (Arguments){
        .inputs = allocate((size_t)count, sizeof *arguments->inputs),
        .shapes = allocate((size_t)count, sizeof *arguments->shapes),
        .seconds = DEFAULT_SECONDS,
        .top_steps = -1,
        .tolerance = TALLOW_DEFAULT_TOLERANCE,
        .first = -1,
    };
    if (!succeeded(tallow_options_create(&arguments->session_options)) ||
        !succeeded(tallow_options_create(&arguments->reference_options)) ||
        !succeeded(tallow_options_set(arguments->reference_options, "device", "cpu")) ||
        !succeeded(tallow_options_set(arguments->reference_options, "disable", "all"))) {
        return false;
    }
    Grammar grammar = grammar_of(groups);
    while (optind < count) {
        const char *word = words[optind];
        int code = getopt_long(count, words, grammar.letters, grammar.names, NULL);
        if (code == -1) {
            break;
        }
        if (!apply(code, word, arguments)) {
            return false;
        }
    }
    for (int i = optind; i < count; i++) { // the words after "--"
        add_operand(arguments, words[i]);
    }
    return true;
}

void arguments_release(Arguments *arguments) {
    for (size_t i = 0; i < arguments->shape_count; i++) {
        free(arguments->shapes[i].name);
    }
    free(arguments->shapes);
    free(arguments->inputs);
    tallow_options_release(arguments->session_options);
    tallow_options_release(arguments->reference_options);
}

void arguments_print_options(unsigned groups) {
    Table table = {.alignment = "ll"};
    for (const Option *option = OPTIONS; option < OPTIONS + COUNT_OF(OPTIONS); option++) {
        if (is_offered(option, groups)) {
            const char letter[] = {'-', option->letter, ',', '\0'};
            table_add(&table, "%5s --%s %s", option->letter ? letter : "", option->name,
                      option->value ? option->value : "");
            table_add(&table, "%s", option->help);
        }
    }
    table_print(&table);
}
