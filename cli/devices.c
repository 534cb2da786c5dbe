// tallow devices
#include "command.h"
#include "terminal.h"

static ExitStatus list_devices(const Arguments *arguments) {
    (void)arguments;
    tallow_devices *devices = NULL;
    if (!succeeded(tallow_list_devices(&devices))) {
        return STATUS_FAILURE;
    }
    Table table = {.alignment = "lll"};
    for (size_t i = 0; i < tallow_devices_count(devices); i++) {
        const tallow_device_info *device = tallow_devices_get(devices, i);
        table_add(&table, "%s", device->name);
        table_add(&table, "%s", device->usable ? "usable" : "unusable");
        table_add(&table, "%s", device->description);
    }
    table_print(&table);
    tallow_devices_release(devices);
    return STATUS_SUCCESS;
}

const Command DEVICES_COMMAND = {
    .name = "devices",
    .summary = "list the devices, and say why any cannot be used",
    .description = "Lists the CPU and each GPU. One that cannot be used comes with the reason and\n"
                   "the cure. Give a name to --device, or put it in the variable TALLOW_DEVICE.\n"
                   "\n"
                   "examples:\n"
                   "  tallow devices\n",
    .operands = OPERANDS_NONE,
    .run = list_devices,
};
