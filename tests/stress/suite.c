#include "suite.h"

static Case chosen;

void suite_choose(const char *folder, const char *device) {
    print_message("%s\n", folder);
    case_load(&chosen, folder, device);
}

int suite_load(void **state) {
    *state = &chosen;
    return 0;
}

int suite_release(void **state) {
    case_release(*state);
    return 0;
}
