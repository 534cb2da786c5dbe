// src/cuda/driver.h against the toolkit's cuda.h.
#include <cuda.h>

#include "cuda/driver.h"
#include "support/fixture.h"

#define TEXT_OF(tokens) #tokens

static void constants_have_the_toolkits_values(void **state) {
    (void)state;
#define CHECK_CONSTANT(name, value, original) assert_int_equal(name, original);
    DRIVER_CONSTANTS(CHECK_CONSTANT)
}

static void launches_have_the_toolkits_layout(void **state) {
    (void)state;
    assert_int_equal(sizeof(CudaLaunchOption), sizeof(CUlaunchAttribute));
    assert_int_equal(offsetof(CudaLaunchOption, values), offsetof(CUlaunchAttribute, value));
    assert_int_equal(sizeof(CudaLaunch), sizeof(CUlaunchConfig));
    assert_int_equal(offsetof(CudaLaunch, block), offsetof(CUlaunchConfig, blockDimX));
    assert_int_equal(offsetof(CudaLaunch, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
    assert_int_equal(offsetof(CudaLaunch, stream), offsetof(CUlaunchConfig, hStream));
    assert_int_equal(offsetof(CudaLaunch, options), offsetof(CUlaunchConfig, attrs));
    assert_int_equal(offsetof(CudaLaunch, option_count), offsetof(CUlaunchConfig, numAttrs));
}

static void functions_have_the_toolkits_prototypes(void **state) {
    (void)state;
#define CHECK_PROTOTYPE(name, symbol, parameters) \
    assert_true(__builtin_types_compatible_p(__typeof__(driver.name), __typeof__(&(symbol))));
    DRIVER_FUNCTIONS(CHECK_PROTOTYPE)
}

// The header renames a function that has a later version, whose prototype may differ.
static void symbols_are_the_versions_that_the_toolkit_declares(void **state) {
    (void)state;
#define CHECK_SYMBOL(name, symbol, parameters) assert_string_equal(#symbol, TEXT_OF(symbol));
    DRIVER_FUNCTIONS(CHECK_SYMBOL)
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_have_the_toolkits_values),
        cmocka_unit_test(launches_have_the_toolkits_layout),
        cmocka_unit_test(functions_have_the_toolkits_prototypes),
        cmocka_unit_test(symbols_are_the_versions_that_the_toolkit_declares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
