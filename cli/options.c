// Parsing a command's options, and its --help, from one description.
#include "cli.h"

#include <stdlib.h>
#include <string.h>

static void print_help(const cli_syntax *syntax) {
    printf("Usage: %s\n\n%s\n\nOptions:\n", syntax->usage, syntax->about);
    for (const cli_option *option = syntax->options; option && option->name; option++) {
        char left[64];
        snprintf(left, sizeof left, "%s %s", option->name, option->value ? option->value : "");
        printf("  %-20s %s\n", left, option->help);
    }
    printf("  %-20s %s\n", "-h, --help", "show this help");
    if (syntax->examples)
        printf("\nExamples:\n%s", syntax->examples);
}

// Matches both --name and --name=value.
static const cli_option *find_option(const cli_syntax *syntax, const char *word) {
    size_t length = strcspn(word, "=");
    for (const cli_option *option = syntax->options; option && option->name; option++)
        if (strlen(option->name) == length && !strncmp(option->name, word, length))
            return option;
    return NULL;
}

static int set_number(const cli_option *option, const char *value) {
    char *end;
    double number = option->integer ? (double)strtoll(value, &end, 10) : strtod(value, &end);
    if (end == value || *end || !(number >= option->min && number <= option->max))
        return cli_fail(CLI_USAGE, "%s takes a %s from %.15g to %.15g, not '%s'", option->name,
                        option->integer ? "whole number" : "number", option->min, option->max,
                        value);
    if (option->integer)
        *option->integer = (int32_t)number;
    else
        *option->number = number;
    return CLI_OK;
}

static int set_option(const cli_option *option, const char *value) {
    if (option->flag) {
        *option->flag = true;
        return value ? cli_fail(CLI_USAGE, "%s takes no value", option->name) : CLI_OK;
    }
    if (!value || !*value || !strncmp(value, "--", 2))
        return cli_fail(CLI_USAGE, "%s needs a value: %s %s", option->name, option->name,
                        option->value);
    if (option->integer || option->number)
        return set_number(option, value);
    if (option->text)
        *option->text = value;
    else if (option->list->count < CLI_MAX_REPEATS)
        option->list->at[option->list->count++] = value;
    else
        return cli_fail(CLI_USAGE, "%s may be given %d times at most", option->name,
                        CLI_MAX_REPEATS);
    return CLI_OK;
}

int cli_parse(const cli_syntax *syntax, int argc, char **argv) {
    const char *command = argv[0];
    bool literal = false;
    int count = 0;
    for (int i = 1; i < argc; i++) {
        char *word = argv[i];
        const cli_option *option = find_option(syntax, word);
        bool in_chain = syntax->chain && count > 0;
        if (literal || word[0] != '-' || !word[1]) {
            literal = literal && !(syntax->chain && !strcmp(word, "!"));
            argv[count++] = word;
        } else if (!strcmp(word, "--")) {
            literal = true;
            if (in_chain)
                argv[count++] = word;
        } else if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
            print_help(syntax);
            exit(CLI_OK);
        } else if (option) {
            const char *equals = strchr(word, '=');
            const char *value = equals ? equals + 1 : NULL;
            if (!equals && !option->flag && i + 1 < argc)
                value = argv[++i];
            if (set_option(option, value) != CLI_OK)
                exit(CLI_USAGE);
        } else if (in_chain && word[1] != '-') { // such as a negative number
            argv[count++] = word;
        } else {
            exit(cli_fail(CLI_USAGE, "unknown option '%s'; see vp %s --help", word, command));
        }
    }
    argv[count] = NULL;
    return count;
}
