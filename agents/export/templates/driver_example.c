/* Holds a car at rest on the track's first point for ten steps. Put your own sensors and actuators in
 * read_pose and send_command. `example FILE` goes on from the state in FILE, if there is one, and writes it back. */
#include <math.h>
#include <stdio.h>

#include "srfgp_driver.h"

static _Alignas(SRFGP_DRIVER_ALIGNMENT) unsigned char state[SRFGP_DRIVER_SIZE];

static void read_pose(int step, double in[7]) {
    in[0] = step * SRFGP_DRIVER_DT; /* when the pose was taken, s */
    in[1] = $x; /* x, m */
    in[2] = $y; /* y, m */
    in[3] = $yaw; /* yaw, rad */
    in[4] = 0.0; /* speed, m/s */
    in[5] = 0.0; /* yaw rate, rad/s */
    in[6] = NAN; /* sideways speed, m/s, if it is measured */
}

static void send_command(const double out[2], int status) {
    printf("%s: steering %+.3f rad, drive %+.3f\n", srfgp_driver_status_name(status), out[0], out[1]);
}

static int load_state(FILE *file) {
    size_t size = fread(state, 1, sizeof state, file);
    fclose(file);
    return srfgp_driver_load(state, state, size);
}

/* By way of another name, so that a failed write leaves the old state whole. */
static int save_state(const char *path) {
    char scratch[FILENAME_MAX];
    if (snprintf(scratch, sizeof scratch, "%s.new", path) >= (int)sizeof scratch) return 1;
    FILE *file = fopen(scratch, "wb");
    if (!file) return 1;
    size_t written = fwrite(state, 1, sizeof state, file);
    return fclose(file) || written != sizeof state || rename(scratch, path);
}

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : NULL;
    FILE *saved = path ? fopen(path, "rb") : NULL;
    if (!saved) {
        srfgp_driver_reset(state);
    } else if (load_state(saved)) {
        fprintf(stderr, "%s is not a whole state of this export\n", path);
        return 1;
    }
    for (int step = 0; step < 10; step++) {
        double in[7], out[2];
        read_pose(step, in);
        int status = srfgp_driver_step(state, in, out);
        send_command(out, status);
    }
    if (path && save_state(path)) {
        perror(path);
        return 1;
    }
    return 0;
}
