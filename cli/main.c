// The vp program: finds the command, and settles how the process ends.
#include "cli.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static const struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", run_main, "run a pipeline of operators"},
    {"score", score_main, "score encodings against their reference: PSNR, SSIM and VMAF"},
    {"list", list_main, "list the operators"},
    {"inspect", inspect_main, "describe an operator or a plugin"},
    {"doctor", doctor_main, "show versions, devices and plugins, and what is wrong with them"},
    {"new", new_main, "start a plugin project"},
    {"check", check_main, "run the conformance suite on a plugin"},
    {0},
};

static void print_help(FILE *out) {
    fputs("Usage: vp COMMAND [ARGUMENT]...\n\n"
          "Turns video into tensors and scores, through plugins, on the CPU and on CUDA.\n\n"
          "Commands:\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-9s %s\n", command->name, command->summary);
    fputs("\nExamples:\n"
          "  vp run video.read clips/*.mp4 fps=1 ! image.preprocess preset=clip \\\n"
          "         ! io.write_npy frames.npy ! io.write_table frames.csv\n"
          "  vp score original.mp4 encoded.mp4\n"
          "  vp inspect video.read\n\n"
          "vp COMMAND --help says more, and vp --version gives the version.\n",
          out);
}

static int dispatch(int argc, char **argv) {
    char help_option[] = "--help";
    char *help[] = {argc > 1 ? argv[1] : NULL, help_option, NULL};
    if (!strcmp(argv[0], "--version")) {
        printf("vp %s\n", vp_version());
        return CLI_OK;
    }
    if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
        if (argc == 1) {
            print_help(stdout);
            return CLI_OK;
        }
        argc = 2;
        argv = help;
    }
    for (const struct command *command = commands; command->name; command++)
        if (!strcmp(argv[0], command->name))
            return command->main(argc, argv);
    if (argv[0][0] == '-')
        return cli_fail(CLI_USAGE, "'%s' is no command: options go after it, as in vp run %s ...",
                        argv[0], argv[0]);
    if (strchr(argv[0], '.'))
        return cli_fail(CLI_USAGE, "'%s' is no command; did you mean vp run %s ...?", argv[0],
                        argv[0]);
    return cli_fail(CLI_USAGE, "unknown command '%s'; vp --help lists them", argv[0]);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return CLI_USAGE;
    }
    int status = dispatch(argc - 1, argv + 1);
    cli_progress_end();
    if ((fflush(stdout) || ferror(stdout)) && status == CLI_OK)
        status = cli_fail(CLI_FAILED, "cannot write to standard output: %s", strerror(errno));
    int number = cli_interrupted();
    if (number && status != CLI_OK) {
        // Ending by the signal, rather than with a status, also stops a shell's loop.
        cli_say("interrupted; unfinished files were discarded");
        signal(number, SIG_DFL);
        raise(number);
        return 128 + number;
    }
    return status;
}
