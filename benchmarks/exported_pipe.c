/* The library behind a pipe, for qemu and valgrind: 7 doubles in, and steering, drive and status out.
 * At the end it writes the state to argv[1], and prints the most stack that was used. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "srfgp_driver.h"

enum { PAINT = 0xA5 };
static _Alignas(4096) unsigned char stack[1 << 20];
static unsigned char *top;

static void *serve(void *state) {
    double in[7], out[3];
    top = __builtin_frame_address(0);
    while (fread(in, sizeof in, 1, stdin)) {
        out[2] = srfgp_driver_step(state, in, out);
        fwrite(out, sizeof out, 1, stdout);
        fflush(stdout);
    }
    return NULL;
}

int main(int argc, char **argv) {
    void *state = aligned_alloc(SRFGP_DRIVER_ALIGNMENT, srfgp_driver_size());
    srfgp_driver_reset(state);
    if (argc > 2) { /* valgrind would object to reading a stack that is no longer in use */
        serve(state);
    } else {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, memset(stack, PAINT, sizeof stack), sizeof stack);
        if (pthread_create(&thread, &attributes, serve, state) || pthread_join(thread, NULL)) return 1;
        unsigned char *deepest = stack;
        while (*deepest == PAINT) deepest++;
        fprintf(stderr, "%td\n", top - deepest);
    }
    FILE *file = fopen(argv[1], "wb");
    int failed = !file || !fwrite(state, srfgp_driver_size(), 1, file) || fclose(file);
    free(state);
    return failed;
}
