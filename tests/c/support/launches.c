#include "support/launches.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/testing.h"

#define FUNCTION_NAME(name, module, function) #function,
static const char *const NAMES[FUNCTION_COUNT] = {CUDA_FUNCTIONS(FUNCTION_NAME)};

static Driver real;
static const CudaDevice *watched;
static bool launched[FUNCTION_COUNT];

static void log_launch(int function) {
    static bool logged[FUNCTION_COUNT];
    static const char *mode = "w";
    const char *path = getenv("TALLOW_TEST_LAUNCHES");
    if (path && !logged[function]) {
        FILE *file = fopen(path, mode);
        assert_non_null(file);
        assert_true(fprintf(file, "%s\n", NAMES[function]) > 0);
        assert_int_equal(fclose(file), 0);
        logged[function] = true;
        mode = "a";
    }
}

static CudaResult launch(const CudaLaunchConfig *shape, CudaFunction function, void **parameters,
                         void **extra) {
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        if (watched->functions[i] == function) {
            launched[i] = true;
            log_launch(i);
        }
    }
    return real.launch(shape, function, parameters, extra);
}

void launches_watch(const CudaDevice *cuda) {
    if (!watched) {
        real = driver;
        driver.launch = launch;
        // Held to the end: a real GPU takes a large part of a second to make its context again.
        gpu_retain(cuda->gpu);
    }
    watched = cuda;
    memset(launched, 0, sizeof launched);
}

bool launches_include(const char *prefix) {
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        if (launched[i] && strncmp(NAMES[i], prefix, strlen(prefix)) == 0) {
            return true;
        }
    }
    return false;
}
