// Loads modules, and answers questions about their kernels and variables.
#include "module.h"
#include "queue.h"
#include "standin.h"

#include <stdlib.h>
#include <string.h>

static char *take_word(char **line) {
    const char *word = *line + strspn(*line, " ");
    size_t length = strcspn(word, " \n");
    *line += word - *line + length;
    return memcpy(allocate(length + 1), word, length);
}

static uint32_t take_number(char **line) {
    return (uint32_t)strtoul(*line, line, 10);
}

static void read_kernel(CUmodule module, char *line) {
    CUfunction function = allocate(sizeof(*function));
    function->module = module;
    function->next = module->functions;
    module->functions = function;
    function->name = take_word(&line);
    function->hash = take_word(&line);
    function->target = take_number(&line);
    function->static_shared_size = take_number(&line);
    function->max_dynamic_shared_size = DEFAULT_SHARED_LIMIT - function->static_shared_size;
    function->local_size = take_number(&line);
    function->max_threads = take_number(&line);
    for (int axis = 0; axis < 3; axis++) {
        function->required_block[axis] = take_number(&line);
    }
    function->parameter_count = take_number(&line);
    function->parameters = allocate(function->parameter_count * sizeof(Parameter));
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        function->parameters[i].offset = take_number(&line);
        function->parameters[i].size = take_number(&line);
    }
}

static CUresult read_variable(CUmodule module, char *line) {
    size_t index = module->variable_count++;
    module->variables = reallocate(module->variables, (index + 1) * sizeof(ModuleVariable));
    module->addresses = reallocate(module->addresses, (index + 1) * sizeof(uint64_t));
    ModuleVariable *variable = &module->variables[index];
    *variable = (ModuleVariable){.name = take_word(&line)};
    uint32_t size = take_number(&line);
    TRY(memory_allocate(size > 0 ? size : 1, &variable->allocation));
    // It lives and is counted with its module.
    counters[COUNTER_LIVE + KIND_MEMORY]--;
    module->addresses[index] = variable->allocation->start;
    uint8_t *bytes = (uint8_t *)(variable->allocation->start + DEVICE_SPACE);
    for (uint32_t i = 0; i < size; i++) {
        bytes[i] = (uint8_t)strtoul(line, &line, 16);
    }
    return CUDA_SUCCESS;
}

static CUresult read_manifest(CUmodule module, FILE *manifest) {
    char *line = NULL;
    size_t capacity = 0;
    CUresult result = CUDA_SUCCESS;
    while (result == CUDA_SUCCESS && getline(&line, &capacity, manifest) > 0) {
        char *rest = line;
        const char *kind = strsep(&rest, " ");
        if (strcmp(kind, "kernel") == 0) {
            read_kernel(module, rest);
        } else if (strcmp(kind, "variable") == 0) {
            result = read_variable(module, rest);
        } else if (strcmp(kind, "refused") == 0) {
            result = report(CUDA_ERROR_INVALID_PTX, "%s", strsep(&rest, "\n"));
        }
    }
    free(line);
    return result;
}

// The functions stay, so that a stale handle to one is recognised.
static void release_module(Object *object) {
    CUmodule module = (CUmodule)object;
    for (size_t i = 0; i < module->variable_count; i++) {
        Allocation *allocation = module->variables[i].allocation;
        if (allocation != NULL) {
            object_release(&allocation->object);
        }
    }
}

static CUresult load_module(CUmodule *result, const void *image) {
    if (image == NULL) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    char *ptx = NULL;
    FILE *manifest = NULL;
    CUresult status = image_select_ptx(image, &ptx);
    if (status == CUDA_SUCCESS) {
        status = toolchain_translate(ptx, strlen(ptx), &manifest);
    }
    free(ptx);
    TRY(status);
    CUmodule module = object_create(KIND_MODULE, sizeof(*module), release_module);
    status = read_manifest(module, manifest);
    fclose(manifest);
    if (status != CUDA_SUCCESS) {
        object_destroy(&module->object);
        return status;
    }
    *result = module;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    return load_module(module, image);
}

// Of the options, only the error log has an effect.
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned option_count,
                            CUjit_option *options, void **values) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE);
    char *log = NULL;
    size_t log_size = 0;
    for (unsigned i = 0; i < option_count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER) {
            log = values[i];
        } else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) {
            log_size = (unsigned)(uintptr_t)values[i];
        }
    }
    CUresult result = load_module(module, image);
    if (log != NULL) {
        snprintf(log, log_size, "%s",
                 result == CUDA_ERROR_INVALID_PTX ? standin_last_report() : "");
    }
    return result;
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER(IN_CONTEXT | NOT_IN_CAPTURE | NEVER_FAILS);
    TRY(object_check_here(module, KIND_MODULE));
    TRY(streams_finish(active_context()));
    object_destroy(&module->object);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *result, CUmodule module, const char *name) {
    ENTER(IN_CONTEXT);
    TRY(object_check_here(module, KIND_MODULE));
    for (CUfunction function = module->functions; function != NULL; function = function->next) {
        if (strcmp(function->name, name) == 0) {
            *result = function;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal(CUdeviceptr *pointer, size_t *size, CUmodule module, const char *name) {
    ENTER(IN_CONTEXT);
    TRY(object_check_here(module, KIND_MODULE));
    for (size_t i = 0; i < module->variable_count; i++) {
        if (strcmp(module->variables[i].name, name) != 0) {
            continue;
        }
        if (pointer != NULL) {
            *pointer = module->addresses[i];
        }
        if (size != NULL) {
            *size = module->variables[i].allocation->size;
        }
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult function_check(CUfunction function) {
    return object_check_here(function != NULL ? function->module : NULL, KIND_MODULE);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    ENTER(IN_CONTEXT);
    TRY(function_check(function));
    const uint32_t answers[][2] = {
        {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function->max_threads},
        {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function->static_shared_size},
        {CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function->local_size},
        {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function->max_dynamic_shared_size},
        {CU_FUNC_ATTRIBUTE_BINARY_VERSION, (uint32_t)settings[SETTING_CAPABILITY]},
        {CU_FUNC_ATTRIBUTE_PTX_VERSION, function->target},
        {CU_FUNC_ATTRIBUTE_NUM_REGS, 0}, // Only ptxas knows.
    };
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        if (answers[i][0] == attribute) {
            *value = (int)answers[i][1];
            return CUDA_SUCCESS;
        }
    }
    return report(CUDA_ERROR_INVALID_VALUE, "the stand-in has no attribute %d", attribute);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    ENTER(IN_CONTEXT);
    TRY(function_check(function));
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
        return value >= -1 && value <= 100 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
        return report(CUDA_ERROR_INVALID_VALUE, "the stand-in cannot set attribute %d", attribute);
    }
    int room = max_shared_per_block() - (int)function->static_shared_size;
    if (value < 0 || value > room) {
        return report(CUDA_ERROR_INVALID_VALUE,
                      "%s asks for %d bytes of dynamic shared memory, and the device has %d",
                      function->name, value, room);
    }
    function->max_dynamic_shared_size = (uint32_t)value;
    return CUDA_SUCCESS;
}
