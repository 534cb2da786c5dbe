// tallow devices
#include "command.h"
#include "json.h"
#include "terminal.h"

static void print_text(const tallow_devices *devices) {
    Table table = {.alignment = "lll"};
    for (size_t i = 0; i < tallow_devices_count(devices); i++) {
        const tallow_device_info *device = tallow_devices_get(devices, i);
        table_add(&table, "%s", device->name);
        table_add(&table, "%s", device->usable ? "usable" : "unusable");
        table_add(&table, "%s", device->description);
    }
    table_print(&table);
}

static void print_json(const tallow_devices *devices) {
    Json json = {.stream = stdout};
    json_open(&json, NULL, '{');
    json_open(&json, "devices", '[');
    for (size_t i = 0; i < tallow_devices_count(devices); i++) {
        const tallow_device_info *device = tallow_devices_get(devices, i);
        json_open(&json, NULL, '{');
        json_text(&json, "name", device->name);
        json_truth(&json, "usable", device->usable);
        json_text(&json, "description", device->description);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_end(&json);
}

static ExitStatus list_devices(const Arguments *arguments) {
    tallow_devices *devices = NULL;
    if (!succeeded(tallow_list_devices(&devices))) {
        return STATUS_FAILURE;
    }
    (arguments->json ? print_json : print_text)(devices);
    tallow_devices_release(devices);
    return STATUS_SUCCESS;
}

const Command DEVICES_COMMAND = {
    .name = "devices",
    .summary = "list the devices, and say why any cannot be used",
    .description = "Lists the CPU and each GPU. One that cannot be used comes with the reason and "
                   "the cure. Give a name to --device, or put it in the variable TALLOW_DEVICE.",
    .examples = {"tallow devices"},
    .option_groups = OPTIONS_JSON,
    .operands = OPERANDS_NONE,
    .run = list_devices,
};
