#include "host/regex.h"

#include <inttypes.h>

#include "base/allowance.h"
#include "base/library.h"
#include "base/memory.h"

#define PURPOSE "matching a regular expression"

#if __has_include(<pcre2.h>) && !defined(TALLOW_NO_OPTIONAL_LIBRARIES)

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

// clang-format off
#define FUNCTIONS(X) \
    X(pcre2_general_context_create) X(pcre2_general_context_free) \
    X(pcre2_compile_context_create) X(pcre2_compile) \
    X(pcre2_match_context_create) X(pcre2_match_context_free) X(pcre2_set_heap_limit) \
    X(pcre2_match_data_create) X(pcre2_match_data_free) X(pcre2_match) X(pcre2_get_error_message)
// clang-format on

static struct { FUNCTIONS(LIBRARY_FIELD) } api;

#define ROW(name) {LIBRARY_NAME(name), (void *)&api.name},
static const LibraryFunction ROWS[] = {FUNCTIONS(ROW)};
static Library library = {"libpcre2-8.so.0", PURPOSE, ROWS, COUNT_OF(ROWS), false};

enum { MESSAGE_CAPACITY = 256, BACKTRACKING_KIBIBYTES = 256 << 10 };

static void *allocate_in_arena(size_t size, void *arena) {
    return arena_allocate(arena, size, 1);
}

static void leave_in_arena(void *block, void *arena) {
    (void)block;
    (void)arena;
}

// `refused` receives the size of a request that fails.
static void *allocate_in_budget(size_t size, void *refused) {
    void *block = memory_allocate(size);
    *(size_t *)refused = block ? *(size_t *)refused : size;
    return block;
}

static void free_in_budget(void *block, void *refused) {
    (void)refused;
    memory_free(block);
}

static void fail_with_code(int code, tallow_status status, Error *error) {
    PCRE2_UCHAR message[MESSAGE_CAPACITY] = {0};
    api.pcre2_get_error_message(code, message, sizeof message);
    error_set(error, status, "%s", (const char *)message);
}

const void *regex_compile(Arena *arena, const char *pattern, Error *error) {
    if (!library_open(&library, error)) {
        return NULL;
    }
    pcre2_compile_context *context = api.pcre2_compile_context_create(
        api.pcre2_general_context_create(allocate_in_arena, leave_in_arena, arena));
    uint32_t options = PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOLLAR_ENDONLY |
                       PCRE2_NEVER_BACKSLASH_C;
    int code = 0;
    PCRE2_SIZE offset = 0;
    const pcre2_code *compiled = api.pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                                   options, &code, &offset, context);
    if (!compiled) {
        fail_with_code(code, TALLOW_ERROR_MODEL, error);
        error_prepend(error, "the pattern \"%s\" is wrong at byte %zu: ", pattern, offset);
    }
    return compiled;
}

static bool match_all(const Call *call, pcre2_match_data *data, pcre2_match_context *context,
                      Error *error) {
    api.pcre2_set_heap_limit(context, BACKTRACKING_KIBIBYTES);
    int64_t count = array_count(call->inputs);
    for (int64_t i = 0; i < count; i++) {
        if (!allowance_check(allowance_current(), error)) {
            return false;
        }
        const String *string = string_at(call->inputs, i);
        int code = api.pcre2_match(call->node->attributes.host.data, (PCRE2_SPTR)string->bytes,
                                   string->size, 0, 0, data, context);
        if (code < 0 && code != PCRE2_ERROR_NOMATCH) {
            fail_with_code(code, TALLOW_ERROR_INPUT, error);
            error_prepend(error, "string %" PRId64 " cannot be matched: ", i);
            return false;
        }
        dtype_set_int(TALLOW_BOOL, call->outputs[0].data, i, code >= 0);
    }
    return true;
}

// Runs share the pattern, so matching must not use the allocator that came with it.
bool host_match_regex(const Call *call, Error *error) {
    if (!call_allocate(call, 0, call->inputs[0].sizes, error)) {
        return false;
    }
    size_t refused = 0;
    pcre2_general_context *memory =
        api.pcre2_general_context_create(allocate_in_budget, free_in_budget, &refused);
    pcre2_match_data *data = memory ? api.pcre2_match_data_create(1, memory) : NULL;
    pcre2_match_context *context = data ? api.pcre2_match_context_create(memory) : NULL;
    bool done = context && match_all(call, data, context, error);
    if (!done && refused > 0) {
        memory_fail(refused, error);
    }
    api.pcre2_match_data_free(data);
    api.pcre2_match_context_free(context);
    api.pcre2_general_context_free(memory);
    return done;
}

#else

const void *regex_compile(Arena *arena, const char *pattern, Error *error) {
    (void)arena;
    (void)pattern;
    library_fail_unbuilt("PCRE2", PURPOSE, error);
    return NULL;
}

bool host_match_regex(const Call *call, Error *error) {
    (void)call;
    return library_fail_unbuilt("PCRE2", PURPOSE, error);
}

#endif
