"""do-mpc with IPOPT, warm-started, on a `ControlTask`'s own functions. It learns nothing."""

import warnings

import casadi
import numpy as np

from srfgp.support.tracing import flattened


def make_controller(physics, residuals, reference, low, high, horizon, start, constraints=None):
    """A function from the step and the observation to the control."""
    warnings.filterwarnings("ignore", module="do_mpc|casadi")  # of optional features
    import do_mpc

    model = do_mpc.model.Model("discrete")
    sizes = {"_x": len(start), "_u": len(low), "_tvp": len(flattened(reference(0)))}
    x, u, r = (_entries(model.set_variable(kind, kind[1:], (size, 1))) for kind, size in sizes.items())
    model.set_rhs("x", casadi.vertcat(*physics(x, u)))
    model.setup()
    x, u, r = map(_entries, (model.x.cat, model.u.cat, model.tvp.cat))  # which setup has replaced
    mpc = do_mpc.controller.MPC(model)
    mpc.settings.n_horizon, mpc.settings.t_step, mpc.settings.store_lagr_multiplier = horizon, 1.0, False
    mpc.settings.nlpsol_opts["ipopt.warm_start_init_point"] = "yes"
    mpc.settings.supress_ipopt_output()
    terms = flattened(residuals(x, u, r))
    last = [term for term in terms if not casadi.depends_on(term, casadi.vertcat(*u))]
    mpc.set_objective(*(casadi.sumsqr(casadi.vertcat(*part)) / 2 for part in (last, terms)))
    mpc.set_rterm(u=0.0)
    mpc.bounds["lower", "_u", "u"], mpc.bounds["upper", "_u", "u"] = low, high
    if constraints:
        mpc.set_nl_cons("limits", casadi.vertcat(*flattened(constraints(x, u))), 0.0, True, 1e3)
    preview = mpc.get_tvp_template()
    mpc.set_tvp_fun(lambda _: preview)
    mpc.setup()
    mpc.x0, mpc.u0 = np.array(start), np.add(low, high) / 2
    mpc.set_initial_guess()

    def control(k, x):
        preview.master = casadi.DM(np.ravel([reference(k + t) for t in range(horizon + 1)]))
        return mpc.make_step(x[:, None]).ravel()

    return control


def _entries(vector):
    entries = np.empty(vector.numel(), object)
    for i in range(len(entries)):
        entries[i] = vector[i]
    return entries
