/* Written by `srfgp export` for Linux on $target.
 *
 * A predictive controller that learns what its physics gets wrong. Link libsrfgp_controller.a and libm. The
 * library has no heap and no globals. The caller owns the state, which is srfgp_controller_size() bytes aligned
 * to SRFGP_CONTROLLER_ALIGNMENT, holds no pointers, and serves one thread at a time.
 */
#ifndef SRFGP_CONTROLLER_H
#define SRFGP_CONTROLLER_H

#include <stddef.h>

#define SRFGP_CONTROLLER_SIZE $size /* bytes: srfgp_controller_size() as a constant */
#define SRFGP_CONTROLLER_ALIGNMENT 64
#define SRFGP_CONTROLLER_STATES $states /* numbers in x */
#define SRFGP_CONTROLLER_CONTROLS $controls /* numbers in u */
#define SRFGP_CONTROLLER_REFERENCES $references /* numbers in r */
#define SRFGP_CONTROLLER_HORIZON $horizon /* steps that a plan looks ahead */

#ifdef __cplusplus
extern "C" {
#endif

/* What a step returns. It writes a control within the bounds whatever the status is. */
enum srfgp_controller_status {
$statuses
};

size_t srfgp_controller_size(void);

/* Set the state to the exported one. Call this or srfgp_controller_load before anything else. */
void srfgp_controller_reset(void *state);

/* Start a new run with all that an earlier state of this export had learned. `saved` may be `state` itself.
 * Returns 0, or 1 and changes nothing if `saved` has another size, task or settings. */
int srfgp_controller_load(void *state, const void *saved, size_t size);

/* Start a new run: drop the plan, and keep what was learned. Call it after any gap in the steps. */
void srfgp_controller_restart(void *state);

/* Learn from the step that led to the observation x, write the next control to u, and return a status.
 * applied: the control that the plant really got since the last call, or NULL if it was the one written then.
 * reference: HORIZON + 1 rows of r, for this step and each that follows. It may be NULL if r is empty. */
int srfgp_controller_step(void *state, const double *x, const double *applied, const double *reference, double *u);

static inline const char *srfgp_controller_status_name(int status) {
    static const char *const names[] = {$names};
    return status >= 0 && status <= SRFGP_CONTROLLER_FAULT ? names[status] : "unknown";
}

#ifdef __cplusplus
}
#endif

#endif
