#include "output_report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "describe.h"
#include "numbers.h"
#include "objects.h"
#include "terminal.h"

enum { MOST_LISTED_VALUES = 10, MOST_VALUES_IN_JSON = 4096, MOST_SHOWN_BYTES = 100 };

// NaNs are counted, and left out of the rest.
typedef struct Statistics {
    int64_t least; // the index of the first such element; -1 if there is no number
    int64_t greatest;
    int64_t nans;
    double mean;
} Statistics;

// For two elements that are the same double, as large integers may be.
static bool is_below(tallow_dtype dtype, const void *data, int64_t a, int64_t b) {
    if (dtype == TALLOW_INT64) {
        return ((const int64_t *)data)[a] < ((const int64_t *)data)[b];
    }
    return dtype == TALLOW_UINT64 && ((const uint64_t *)data)[a] < ((const uint64_t *)data)[b];
}

static Statistics statistics_of(tallow_dtype dtype, const void *data, int64_t count) {
    Statistics statistics = {.least = -1, .greatest = -1};
    double least = NAN;
    double greatest = NAN;
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = element_value(dtype, data, i);
        if (isnan(value)) {
            statistics.nans++;
            continue;
        }
        if (!(value >= least) || (value == least && is_below(dtype, data, i, statistics.least))) {
            statistics.least = i;
            least = value;
        }
        if (!(value <= greatest) ||
            (value == greatest && is_below(dtype, data, statistics.greatest, i))) {
            statistics.greatest = i;
            greatest = value;
        }
        sum += value;
    }
    statistics.mean = statistics.least < 0 ? NAN : sum / (double)(count - statistics.nans);
    return statistics;
}

// ---- For people ----

static char *list_values(tallow_dtype dtype, const void *data, int64_t count) {
    char *text = text_format("[");
    for (int64_t i = 0; i < count; i++) {
        char *value = element_text(dtype, data, i);
        text_append(&text, "%s%s", i > 0 ? ", " : "", value);
        free(value);
    }
    text_append(&text, "]");
    return text;
}

static char *summarize_values(tallow_dtype dtype, const void *data, int64_t count) {
    Statistics statistics = statistics_of(dtype, data, count);
    if (statistics.nans == count) {
        return text_format("all NaN");
    }
    char *least = element_text(dtype, data, statistics.least);
    char *greatest = element_text(dtype, data, statistics.greatest);
    char *text = text_format("min %s, mean %g, max %s at %" PRId64, least, statistics.mean,
                             greatest, statistics.greatest);
    if (statistics.nans > 0) {
        text_append(&text, ", %" PRId64 " NaN", statistics.nans);
    }
    free(least);
    free(greatest);
    return text;
}

// These two give a text for free(), even on failure.
static bool summarize_numbers(tallow_tensor *tensor, char **text) {
    const void *data = NULL;
    if (!succeeded(tallow_tensor_read(tensor, &data))) {
        return false;
    }
    int64_t count = tallow_tensor_element_count(tensor);
    *text = (count <= MOST_LISTED_VALUES ? list_values : summarize_values)(
        tallow_tensor_dtype(tensor), data, count);
    return true;
}

static bool summarize_object(tallow_tensor *value, char **text) {
    JsonText whole;
    bool formatted = value_as_json(value, &whole);
    *text = text_shortened(whole.bytes, MOST_SHOWN_BYTES);
    free(whole.bytes);
    return formatted;
}

static void print_paths(const Outputs *outputs) {
    Table table = {.alignment = "ll"};
    for (size_t i = 0; outputs->paths && i < outputs->count; i++) {
        if (outputs->paths[i]) {
            table_add(&table, "wrote");
            table_add(&table, "%s", outputs->paths[i]);
        }
    }
    table_print(&table);
}

bool outputs_print(const Outputs *outputs, const char *run) {
    Table table = {.alignment = run ? "llll" : "lll"};
    bool readable = true;
    for (size_t i = 0; readable && i < outputs->count; i++) {
        tallow_tensor *tensor = outputs->tensors[i];
        if (!tensor) {
            continue;
        }
        char *summary = NULL;
        readable = (holds_numbers(tensor) ? summarize_numbers : summarize_object)(tensor, &summary);
        if (readable) {
            if (run) {
                table_add(&table, "%s", run);
            }
            table_add(&table, "%s", output_name(outputs, i));
            table_take(&table, describe_tensor(tensor));
            table_add(&table, "%s", summary);
        }
        free(summary);
    }
    table_print(&table);
    print_paths(outputs);
    return readable;
}

// ---- For programs ----

static bool write_statistics(Json *json, tallow_tensor *tensor) {
    const void *data = NULL;
    if (!succeeded(tallow_tensor_read(tensor, &data))) {
        return false;
    }
    tallow_dtype dtype = tallow_tensor_dtype(tensor);
    Statistics statistics = statistics_of(dtype, data, tallow_tensor_element_count(tensor));
    if (statistics.least >= 0) {
        json_element(json, "min", dtype, data, statistics.least);
        json_element(json, "mean", TALLOW_FLOAT64, &statistics.mean, 0);
        json_element(json, "max", dtype, data, statistics.greatest);
        json_integer(json, "argmax", statistics.greatest);
    }
    json_integer(json, "nans", statistics.nans);
    return true;
}

static bool write_output(Json *json, const Outputs *outputs, size_t index) {
    tallow_tensor *tensor = outputs->tensors[index];
    tallow_size shape[TALLOW_MAX_RANK];
    tallow_value_info info = tensor_info(output_name(outputs, index), tensor, shape);
    json_open(json, NULL, '{');
    json_describe(json, &info);
    if (outputs->paths) {
        json_text(json, "file", outputs->paths[index]);
    }
    bool written = !holds_numbers(tensor) || write_statistics(json, tensor);
    // An empty tensor may have any number of empty rows.
    int64_t count = tallow_tensor_element_count(tensor);
    if (!holds_numbers(tensor) || (count > 0 && count <= MOST_VALUES_IN_JSON)) {
        written = written && value_write(json, "values", tensor);
    }
    json_close(json, '}');
    return written;
}

bool outputs_print_json(const Outputs *outputs, const char *run) {
    Json json = {.stream = stdout, .one_line = true};
    json_open(&json, NULL, '{');
    if (run) {
        json_text(&json, "run", run);
    }
    json_open(&json, "outputs", '[');
    bool written = true;
    for (size_t i = 0; written && i < outputs->count; i++) {
        written = !outputs->tensors[i] || write_output(&json, outputs, i);
    }
    json_close(&json, ']');
    json_end(&json);
    return written;
}
