#include "trace.h"

#include <math.h>
#include <stdlib.h>

#include "saving.h"

// Times are whole eighths of a microsecond. Those are exact in binary and in nanoseconds, so no
// rounding in a reader makes neighbours overlap, which would cost it a slice.
enum { TICKS_IN_MICROSECOND = 8, MICROSECONDS = 1000000 };

enum { MOST_TRACED_RUNS = 1000 };

static int64_t ticks_of(double seconds) {
    return (int64_t)floor(seconds * MICROSECONDS * TICKS_IN_MICROSECOND);
}

// Perfetto would nest the next slice inside one of no length.
static int64_t own_ticks(const tallow_step_info *step) {
    int64_t ticks = ticks_of(step->seconds);
    return ticks > 0 ? ticks : 1;
}

static void open_event(Json *json, const char *phase, const char *name) {
    json_open(json, NULL, '{');
    json_text(json, "ph", phase);
    json_text(json, "name", name);
    json_integer(json, "pid", 1);
    json_integer(json, "tid", 1);
}

static void open_slice(Json *json, const char *name, const char *category, int64_t start,
                       int64_t length) {
    open_event(json, "X", name);
    json_text(json, "cat", category);
    json_number(json, "ts", (double)start / TICKS_IN_MICROSECOND);
    json_number(json, "dur", (double)length / TICKS_IN_MICROSECOND);
}

static void write_span(Json *json, const char *name, Span span, double origin) {
    open_slice(json, name, "session", ticks_of(span.start - origin), ticks_of(span.seconds));
    json_close(json, '}');
}

static void write_name(Json *json, const char *event, const char *name) {
    open_event(json, "M", event);
    json_open(json, "args", '{');
    json_text(json, "name", name);
    json_close(json, '}');
    json_close(json, '}');
}

// The steps of an If or a Loop follow it in the profile, and lie inside it in the trace.
static void write_steps(Json *json, const tallow_profile *profile, int64_t start) {
    size_t count = tallow_profile_step_count(profile);
    int64_t *lengths = allocate(count, sizeof *lengths);
    for (size_t i = count; i-- > 0;) {
        const tallow_step_info *step = tallow_profile_step(profile, i);
        lengths[i] += own_ticks(step);
        if (step->parent >= 0) {
            lengths[step->parent] += lengths[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        const tallow_step_info *step = tallow_profile_step(profile, i);
        char *name = profile_list_nodes(step, 1);
        open_slice(json, step->node_count > 0 ? name : step->kernel, step->kernel, start,
                   lengths[i]);
        json_open(json, "args", '{');
        profile_write_step(json, step);
        json_close(json, '}');
        json_close(json, '}');
        free(name);
        start += own_ticks(step);
    }
    free(lengths);
}

bool trace_write(const char *path, const Timings *timings, const Profile *profile) {
    double origin = timings->open.start;
    Json json = {0};
    JsonText text;
    json_start_text(&json, &text);
    json_open(&json, NULL, '{');
    json_text(&json, "displayTimeUnit", "ms");
    json_open(&json, "traceEvents", '[');
    write_name(&json, "process_name", "tallow");
    write_name(&json, "thread_name", "bench");
    write_span(&json, "open", timings->open, origin);
    write_span(&json, "first run", timings->first_run, origin);
    for (size_t i = 0; i < timings->count && i < MOST_TRACED_RUNS; i++) {
        write_span(&json, "run", timings->runs[i], origin);
    }
    write_span(&json, "profiled run", profile->span, origin);
    write_steps(&json, profile->steps, ticks_of(profile->span.start - origin));
    json_close(&json, ']');
    json_end(&json);
    json_finish_text(&json);
    bool written = saving_write(path, (Bytes){(const uint8_t *)text.bytes, text.size});
    free(text.bytes);
    return written;
}
