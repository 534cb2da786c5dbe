// Runs cmocka's tests once for each case.
#pragma once

#include "case.h"
#include "support/api.h"
#include "support/child.h"

// The body of a main() whose arguments are the folders of cases. Each test's state is its Case.
#define RUN_FOR_EACH_CASE(tests, device, argc, argv)                                        \
    int failed = (argc) < 2;                                                                \
    for (int i = 1; i < (argc); i++) {                                                      \
        suite_choose((argv)[i], device);                                                    \
        failed |= cmocka_run_group_tests_name((argv)[i], tests, suite_load, suite_release); \
    }                                                                                       \
    return failed != 0

void suite_choose(const char *folder, const char *device);
int suite_load(void **state);
int suite_release(void **state);
