/* Takes ten steps with a plant that stands still. Put your own sensors, set points and actuators in the three
 * functions before main. */
#include <stdio.h>
#include <string.h>

#include "srfgp_controller.h"

static _Alignas(SRFGP_CONTROLLER_ALIGNMENT) unsigned char state[SRFGP_CONTROLLER_SIZE];

static void read_plant(double *x) {
    const double first[] = {$observation};
    memcpy(x, first, sizeof first);
}

static void write_reference(int step, double *r) {
    const double first[] = {$reference};
    (void)step;
    for (int i = 0; i < SRFGP_CONTROLLER_REFERENCES; i++) r[i] = first[i];
}

static void send_control(const double *u, int status) {
    printf("%s:", srfgp_controller_status_name(status));
    for (int i = 0; i < SRFGP_CONTROLLER_CONTROLS; i++) printf(" %g", u[i]);
    printf("\n");
}

int main(void) {
    srfgp_controller_reset(state);
    for (int step = 0; step < 10; step++) {
        double x[SRFGP_CONTROLLER_STATES], u[SRFGP_CONTROLLER_CONTROLS];
        double reference[(SRFGP_CONTROLLER_HORIZON + 1) * SRFGP_CONTROLLER_REFERENCES + 1]; /* never empty */
        read_plant(x);
        for (int t = 0; t <= SRFGP_CONTROLLER_HORIZON; t++)
            write_reference(step + t, reference + t * SRFGP_CONTROLLER_REFERENCES);
        send_control(u, srfgp_controller_step(state, x, NULL, reference, u));
    }
    return 0;
}
