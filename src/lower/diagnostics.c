// Words the diagnostics: a cause, then a line for each operand.
#include <string.h>

#include "lower/driver.h"
#include "lower/objects.h"

typedef enum Column { COLUMN_ROLE, COLUMN_NAME, COLUMN_TYPE, COLUMN_SOURCE, COLUMN_COUNT } Column;

// A longer cell pushes its own line out, and does not widen all the others.
enum { WIDEST_COLUMN = 60 };

typedef struct Row {
    const char *cells[COLUMN_COUNT];
} Row;

const char *node_label(const OnnxNode *node) {
    const char *label = node->name;
    for (int i = 0; label[0] == '\0' && i < node->outputs.count; i++) {
        label = node->outputs.items[i];
    }
    return label;
}

const char *diagnostic_text(Arena *arena, const tallow_diagnostic *diagnostic) {
    if (diagnostic->op[0] == '\0') {
        return diagnostic->message;
    }
    return text_format(arena, "%s \"%s\": %s", diagnostic->op, diagnostic->node,
                       diagnostic->message);
}

static tallow_diagnostic *add_diagnostic(Driver *driver, const OnnxNode *node, tallow_status status,
                                         const char *message) {
    Lowered *result = driver->result;
    tallow_diagnostic info = {
        .severity = status == TALLOW_OK ? TALLOW_SEVERITY_WARNING : TALLOW_SEVERITY_ERROR,
        .node = node ? node_label(node) : "",
        .op = node ? node->op : "",
        .message = message,
        .status = status,
    };
    if (driver->first_caller) {
        info.message = text_format(driver->ir->arena, "in its body, %s",
                                   diagnostic_text(driver->ir->arena, &info));
        info.node = node_label(driver->first_caller);
        info.op = driver->first_caller->op;
    }
    LIST_PUSH(driver->ir->arena, &result->diagnostics, info);
    return &result->diagnostics.items[result->diagnostics.count - 1];
}

void report_error(Driver *driver, const OnnxNode *node, tallow_status status, const char *format,
                  ...) {
    Text message = {.arena = driver->ir->arena};
    va_list arguments;
    va_start(arguments, format);
    text_append_list(&message, format, arguments);
    va_end(arguments);
    add_diagnostic(driver, node, status, text_string(&message));
}

void report_undecided(Driver *driver, const OnnxNode *node, const char *reason) {
    const tallow_diagnostic *warning = add_diagnostic(driver, node, TALLOW_OK, reason);
    if (!driver->result->undecided) {
        driver->result->undecided = true;
        driver->result->undecided_reason = diagnostic_text(driver->ir->arena, warning);
    }
}

static const char *source_text(Arena *arena, const Binding *binding) {
    if (!binding || binding->is_missing) {
        return "not defined";
    }
    if (binding->producer) {
        return text_format(arena, "from %.*s \"%.*s\"", LONGEST_LABEL, binding->producer->op,
                           LONGEST_LABEL, node_label(binding->producer));
    }
    return binding->is_weight ? "a weight" : "an input";
}

static Row describe_operand(const Scope *scope, const OnnxNode *node, int index) {
    Arena *arena = scope->driver->ir->arena;
    const char *name = node->inputs.items[index];
    const Binding *binding = scope_find(scope, name);
    const Schema *schema = node_schema(scope->driver, node);
    const InputSchema *role = schema ? schema_input(schema, index) : NULL;
    bool is_known = binding && binding->value && !is_poison(binding->value);
    return (Row){{
        [COLUMN_ROLE] = role ? role->name : text_format(arena, "input %d", index),
        [COLUMN_NAME] = text_format(arena, "\"%s\"", name),
        [COLUMN_TYPE] = is_known ? value_type_text(arena, binding->value) : "unknown",
        [COLUMN_SOURCE] = source_text(arena, binding),
    }};
}

static const char *with_operands(const Scope *scope, const OnnxNode *node, const char *cause) {
    Arena *arena = scope->driver->ir->arena;
    LIST(Row) rows = {0};
    int widths[COLUMN_COUNT] = {0};
    for (int i = 0; node && i < node->inputs.count; i++) {
        if (node->inputs.items[i][0] == '\0') {
            continue;
        }
        Row row = describe_operand(scope, node, i);
        LIST_PUSH(arena, &rows, row);
        for (int column = 0; column < COLUMN_COUNT; column++) {
            int64_t width = (int64_t)strnlen(row.cells[column], WIDEST_COLUMN);
            widths[column] = (int)max_i64(widths[column], width);
        }
    }
    Text text = {.arena = arena};
    text_append(&text, "%s", cause);
    for (int i = 0; i < rows.count; i++) {
        const char *const *cells = rows.items[i].cells;
        text_append(&text, "\n  %-*s  %-*s  %-*s   %s", widths[COLUMN_ROLE], cells[COLUMN_ROLE],
                    widths[COLUMN_NAME], cells[COLUMN_NAME], widths[COLUMN_TYPE],
                    cells[COLUMN_TYPE], cells[COLUMN_SOURCE]);
    }
    return text_string(&text);
}

bool report_stop(Scope *scope, const OnnxNode *node) {
    Driver *driver = scope->driver;
    Ir *ir = driver->ir;
    if (!ir->stopped) {
        return false;
    }
    if (ir->fault) {
        add_diagnostic(driver, node, ir->fault_status, with_operands(scope, node, ir->fault));
    } else {
        const char *cause = "the result's shape depends on a value that is not known before a run";
        report_undecided(driver, node, with_operands(scope, node, cause));
    }
    ir->stopped = false;
    ir->fault = NULL;
    ir->fault_status = TALLOW_OK;
    return true;
}
