// Finding the symbols that a plugin exports besides its entry.
#include "check.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Linkers add names that start with _, as C++'s also do with _Z. Compilers that cannot hide a
// symbol export the table, vp.
static bool is_stray(const Elf64_Sym *symbol, const char *name) {
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
        ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
        return false;
    if (name[0] == '_')
        return name[1] == 'Z';
    return strcmp(name, "vp_plugin_entry") && strcmp(name, "vp");
}

// The file has been loaded, so it is ELF; but the loader never reads its sections.
static int list_strays(const char *image, size_t bytes, char *names, size_t size) {
    const Elf64_Ehdr *header = (const void *)image;
    if (header->e_shoff > bytes || header->e_shnum > (bytes - header->e_shoff) / sizeof(Elf64_Shdr))
        return -1;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_DYNSYM)
            continue;
        const Elf64_Sym *symbols = (const void *)(image + table->sh_offset);
        const char *strings = image + sections[table->sh_link].sh_offset;
        int count = 0;
        for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
            if (is_stray(&symbols[i], strings + symbols[i].st_name)) {
                append_text(names, size, ", ", "%s", strings + symbols[i].st_name);
                count++;
            }
        }
        return count;
    }
    return -1;
}

int stray_exports(const char *file, char text[TEXT_BYTES]) {
    char names[200] = "";
    int count = -1;
    struct stat about;
    int descriptor = open(file, O_RDONLY);
    if (descriptor >= 0 && !fstat(descriptor, &about)) {
        void *image = mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
        if (image != MAP_FAILED) {
            count = list_strays(image, (size_t)about.st_size, names, sizeof names);
            munmap(image, (size_t)about.st_size);
        }
    }
    if (descriptor >= 0)
        close(descriptor);

    text[0] = '\0';
    if (count < 0)
        snprintf(text, TEXT_BYTES, "the file has no table of sections");
    else if (count > 0)
        snprintf(text, TEXT_BYTES,
                 "exports %d more than its entry, which a host's symbols could replace: %s; use "
                 "vp_add_plugin or -fvisibility=hidden",
                 count, names);
    return count;
}
