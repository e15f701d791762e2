/* A QEMU 7 plugin that counts the emulated instructions in each mapped file, and writes "COUNT PATH" lines at exit. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef void (*on_block)(uint64_t, void *);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, on_block);
void qemu_plugin_register_atexit_cb(uint64_t, on_block, void *);
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *counter, uint64_t amount);
size_t qemu_plugin_tb_n_insns(const void *);
uint64_t qemu_plugin_tb_vaddr(const void *);

int qemu_plugin_version = 1;

struct mapping { uint64_t low, high, instructions; char path[400]; };
static struct mapping mappings[2000], elsewhere;
static size_t used;
static char report[4096];

/* The guest shares our address space, so our own map names its libraries. */
static struct mapping *mapping_of(uint64_t address) {
    struct mapping *found = &elsewhere, row = {0};
    for (size_t i = 0; i < used; i++)
        if (address >= mappings[i].low && address < mappings[i].high) return mappings + i;
    char text[1000];
    FILE *map = fopen("/proc/self/maps", "r");
    while (found == &elsewhere && used < sizeof mappings / sizeof row && fgets(text, sizeof text, map)) {
        sscanf(text, "%" SCNx64 "-%" SCNx64, &row.low, &row.high);
        if (address < row.low || address >= row.high) continue;
        snprintf(row.path, sizeof row.path, "%s", strchr(text, '/') ? strchr(text, '/') : "\n");
        *(found = mappings + used++) = row;
    }
    fclose(map);
    return found;
}

static void count_block(uint64_t id, void *block) {
    struct mapping *home = mapping_of(qemu_plugin_tb_vaddr(block));
    qemu_plugin_register_vcpu_tb_exec_inline(block, 0 /* add */, &home->instructions, qemu_plugin_tb_n_insns(block));
}

static void write_report(uint64_t id, void *nothing) {
    FILE *file = fopen(report, "a");
    fprintf(file, "%" PRIu64 " \n", elsewhere.instructions);
    for (size_t i = 0; i < used; i++) fprintf(file, "%" PRIu64 " %s", mappings[i].instructions, mappings[i].path);
    fclose(file);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    if (argc != 1 || sscanf(argv[0], "report=%4095[^\n]", report) != 1) return 1;
    qemu_plugin_register_vcpu_tb_trans_cb(id, count_block);
    qemu_plugin_register_atexit_cb(id, write_report, NULL);
    return 0;
}
