/* Written by `srfgp export` for Linux on $target, with $cap.
 *
 * A racing controller that learns its car as it drives. Link libsrfgp_driver.a and libm. Units are SI, and left
 * is positive. The library has no heap and no globals. The caller owns the state, which is srfgp_driver_size()
 * bytes aligned to SRFGP_DRIVER_ALIGNMENT, holds no pointers, and serves one thread at a time.
 */
#ifndef SRFGP_DRIVER_H
#define SRFGP_DRIVER_H

#include <stddef.h>

#define SRFGP_DRIVER_SIZE $size /* bytes: srfgp_driver_size() as a constant */
#define SRFGP_DRIVER_ALIGNMENT 64
#define SRFGP_DRIVER_DT $dt /* s between steps */
#define SRFGP_DRIVER_SPEED_CONTROL $speed_control /* 1: the drive is a target speed in m/s. 0: a pedal, -1 to 1. */

#ifdef __cplusplus
extern "C" {
#endif

/* What a step returns. Send its command whatever the status is. */
enum srfgp_driver_status {
$statuses
};

size_t srfgp_driver_size(void);

/* Set the state to the exported one. Call this or srfgp_driver_load before anything else. */
void srfgp_driver_reset(void *state);

/* Start a new run with all that an earlier state of this export had learned, and its speed cap. `saved` may be
 * `state` itself. Returns 0, or 1 and changes nothing if `saved` has another size, track or settings. */
int srfgp_driver_load(void *state, const void *saved, size_t size);

/* Learn from a pose, and return a status.
 * in: t, x, y, yaw, speed, yaw rate, vy (NaN if unmeasured). out: steering in rad, drive. */
int srfgp_driver_step(void *state, const double in[7], double out[2]);

/* The same, for a car that measures its front wheels' angle in rad (NaN where a reading is missing). */
int srfgp_driver_step_with_steering(void *state, const double in[7], double steering, double out[2]);

/* Brake along the road over the following steps, and stay stopped until srfgp_driver_resume. */
void srfgp_driver_stop(void *state);
void srfgp_driver_resume(void *state);

/* In m/s, or INFINITY for no cap. Returns 0, or 1 and changes nothing if it is NaN or below $least_cap. */
int srfgp_driver_set_max_speed(void *state, double max_speed);

static inline const char *srfgp_driver_status_name(int status) {
    static const char *const names[] = {$names};
    return status >= 0 && status <= SRFGP_DRIVER_FAULT ? names[status] : "unknown";
}

#ifdef __cplusplus
}
#endif

#endif
