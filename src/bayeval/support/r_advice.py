"""What to write here for each function and argument of rstanarm, loo and bayesplot that bayeval lacks.

Keys are names or patterns with spaces between them, and the first match counts. R's dots are read as underscores.
"""

from fnmatch import fnmatchcase

_ELSEWHERE = "Fit it with another library, and evaluate it here through be.from_arviz or be.from_cmdstanpy."
_STYLE = "Plots return Matplotlib Axes: style those, or set matplotlib.rcParams."
_UNUSED = "Leave it out: it would change nothing here."

MISSING_DATA = "Formulas cannot see your variables, so pass a frame, or a dict such as data={'x': x, 'y': y}."

FUNCTIONS = {
    # Fitting
    "stan_glm.nb": "Write be.stan_glm(formula, data, family='neg_binomial_2').",
    "stan_glmer.nb": "Write be.stan_glmer(formula, data, family='neg_binomial_2').",
    "stan_lm stan_aov stan_biglm": "Write be.stan_glm(formula, data), without the R2 prior.",
    "stan_glm.fit stan_lm_* stan_biglm_*": "Put the matrix in a frame, and write be.stan_glm('y ~ .', data).",
    "lm": "Write be.least_squares(be.stan_glm(formula, data)).",
    "glm": "Write be.stan_glm(formula, data, family).",
    "lmer glmer": "Write be.stan_glmer(formula, data, family).",
    "stan_polr stan_polr_*": "Write be.stan_glm(formula, data, family='ordinal'), with link= for method=.",
    "stan_betareg stan_betareg_*": "Write be.stan_glm('y ~ x', data, family='beta', submodels={'phi': '~ z'}).",
    "stan_gamm4 plot_nonlinear": ("Use s(x) in be.stan_glm or be.stan_glmer, and draw it with be.plot_fitted_lines."),
    "stan_clogit": (
        "There is no conditional logit. The nearest is be.stan_glmer with (1 | stratum) and family='binomial'."
    ),
    "stan_nlmer stan_mvmer stan_jm stan_surv Surv posterior_survfit posterior_traj plot_stack_jm ps_check ppc_km_*": (
        f"There are no nonlinear, multivariate or survival models. {_ELSEWHERE}"
    ),
    "gaussian binomial Gamma poisson neg_binomial_2": "A family is text, as in family='binomial'.",
    "logit invlogit plogis qlogis": "Use scipy.special.logit and scipy.special.expit.",
    # Priors
    "hs hs_plus laplace lasso product_normal": (
        "There is no such shrinkage prior. The nearest is be.student_t(3, 0, scale) with a small scale."
    ),
    "R2": "There is no R2 prior. Leave it out, or give the coefficients be.normal(0, scale, autoscale=True).",
    "lkj": "Write prior_covariance=be.decov(regularization=...), whose correlations are LKJ.",
    "dirichlet": "Leave it out: family='ordinal' always gives its class probabilities a uniform Dirichlet prior.",
    "default_prior_* prior_options": "Leave the prior out to get the default, which be.prior_summary(fit) shows.",
    "posterior_vs_prior": (
        "Use be.prior_sensitivity(fit), or be.mcmc_intervals on fit and on be.update(fit, prior_PD=True)."
    ),
    "powerscale*": "Write be.prior_sensitivity(fit).",
    # Reading a fit
    "summary": "Write print(fit), be.tidy(fit) or fit.diagnostics.",
    "plot": "Write be.mcmc_intervals(fit), or another mcmc_* plot.",
    "as_draws as_draws_* as_matrix as_array as_data_frame": "Write fit.draws, a DataFrame, or be.to_arviz(fit).",
    "fixef coefficients": "Write be.coef(fit).",
    "ranef ngrps": "Write be.tidy(fit, effects='ran_vals'), which has a row for each group's effect.",
    "VarCorr": "Write be.tidy(fit, effects='ran_pars'), which has the sds and correlations.",
    "vcov": "Write fit.draws.cov().",
    "confint": "Write be.posterior_interval(fit, 0.95).",
    "resid": "Write be.residuals(fit).",
    "nobs": "Write fit.nobs.",
    "nsamples": "Write len(fit.draws).",
    "get_y": "Write fit.y.",
    "get_x get_z model_matrix": "The rows are fit.data, and be.posterior_linpred(fit) is the matrix times the draws.",
    "launch_shinystan": "Use be.evaluate(fit) for a report, and be.mcmc_trace(fit) for the chains.",
    "pp_validate": "Simulate data with be.posterior_predict(be.update(fit, prior_PD=True)), and refit with be.update.",
    "predictive_interval": "Write be.prediction_table(fit, data, prob_outer=0.9).",
    "predictive_error": "Write fit.y.to_numpy() - be.posterior_predict(fit).",
    "nuts_params log_posterior mcmc_nuts_*": "The sampler's record is not kept. Its problems are in fit.troubles.",
    # loo
    "waic waic_*": "Write be.loo(fit), which estimates the same elpd and says when it cannot be trusted.",
    "compare compare_models": "Write be.loo_compare(a, b).",
    "stanreg_list stanjm_list stanmvreg_list nlist find_model_names": "Use a dict, as in {'small': a, 'large': b}.",
    "stacking_weights pseudobma_weights loo_model_weights_*": "Write be.loo_model_weights(a, b), for stacking weights.",
    "loo_moment_match* reloo": "Write be.loo(fit, refit=True), which refits for the rows with a high Pareto k.",
    "loo_subsample* loo_approximate_posterior* obs_idx": "Write be.loo(fit), which works through any rows in blocks.",
    "loo_array loo_matrix loo_function": "Write be.loo(log_lik=matrix), with a (draws, rows) matrix.",
    "loo_i pointwise pareto_k_* psis_n_eff_values mcse_loo": (
        "Use be.loo(fit).pointwise, with each row's elpd and pareto_k."
    ),
    "psis psislw sis tis gpdfit weights_importance_sampling relative_eff": (
        "be.loo and be.loo_predict smooth their own weights. For the weights themselves use the package arviz-stats."
    ),
    "E_loo loo_linpred": "Write be.loo_predict(fit) for the leave-one-out means.",
    "loo_predictive_interval ppc_loo_intervals ppc_loo_ribbon": (
        "Use be.cv_kfold(fit): its .pointwise has held-out intervals, and be.ppc_intervals draws them."
    ),
    "crps scrps elpd": "Write be.scores(fit, data), which has crps and elpd.",
    "loo_crps loo_scrps loo_predictive_metric": "Pass be.cv_kfold(fit) to be.scores or be.goodness_of_fit.",
    "kfold_split_*": "be.cv_kfold(fit, k=10) makes its own folds, and takes group=, strata= or folds=.",
    "extract_log_lik": "Write be.log_lik(fit), or be.from_cmdstanpy for a Stan program of your own.",
    "is_loo is_psis* is_kfold is_waic is_sis is_tis print_dims": "Use isinstance(result, be.Loo), and print(result).",
    "example_*": "For example data, fit a model to be.datasets.bikeshare().",
    # bayesplot
    "ppc_loo_pit*": "Write be.ppc_pit_ecdf(fit), which leaves each row out.",
    "ppc_error_*": "Write be.plot_residuals(fit), which has binned means and takes x= and group=.",
    "ppc_scatter*": "Write be.plot_observed_predicted(fit), which takes group=.",
    "ppc_ribbon ppc_ribbon_grouped": "Write be.ppc_intervals(y, yrep, x), which takes group=.",
    "ppc_stat_2d ppc_stat_freqpoly*": "Write be.ppc_stat(y, yrep, stat) for each statistic. It takes group=.",
    "ppc_dens ppc_dots ppc_boxplot ppc_freqpoly*": "Write be.ppc_hist or be.ppc_dens_overlay, which take group=.",
    "ppc_*_grouped": "Drop _grouped from the name, and pass group=.",
    "mcmc_intervals_data mcmc_areas*_data": "Write be.tidy(fit) or be.posterior_interval(fit).",
    "mcmc_rhat* mcmc_neff*": "The numbers are be.rhat(fit), be.neff_ratio(fit) and fit.diagnostics.",
    "mcmc_*_data": "The numbers are fit.draws.",
    "ppc_data ppc_*_data ppd_data ppd_*_data": (
        "Use be.prediction_table(fit), or be.posterior_predict(fit) for the draws."
    ),
    "ppd_*": "Use be.plot_predictive for one row, or be.mcmc_areas(be.posterior_predict(fit, data)) for several.",
    "pairs pairs_* mcmc_pairs mcmc_scatter mcmc_hex mcmc_parcoord": "Write pandas.plotting.scatter_matrix(fit.draws).",
    "mcmc_acf_bar": "Write be.mcmc_acf(fit).",
    "mcmc_areas_ridges": "Write be.mcmc_areas(fit).",
    "mcmc_dens_chains mcmc_hist_by_chain": "Write be.mcmc_dens_overlay(fit), which has a curve for each chain.",
    "mcmc_combo mcmc_rank_* mcmc_trace_highlight": "Use be.mcmc_trace(fit) and be.mcmc_dens_overlay(fit).",
    "mcmc_recover_*": "Write be.mcmc_intervals(fit, reference={'x': true_value}), or be.mcmc_hist likewise.",
    "param_range param_glue vars": "Give pars= a list of names, or the start that they share.",
    "available_ppc available_ppd available_mcmc": "dir(be) lists the ppc_*, mcmc_* and plot_* functions.",
    "bayesplot_grid": "Make a grid with matplotlib.pyplot.subplots, and pass each plot its part as ax=.",
    "abline_01 hline_* vline_* lbub overlay_function": "Draw on the Axes that the plot returns, as in axes.axvline(0).",
    "bayesplot_theme_* color_scheme_* theme_default *_style_np": _STYLE,
    "facet_* legend_* ?axis_* panel_bg plot_bg grid_lines": _STYLE,
}

ARGUMENTS = {
    "stan_lmer": {"family link": "It is Gaussian. For another family use be.stan_glmer."},
    "stan_glm": {"prior_covariance": "It is the prior of group terms, so use be.stan_glmer, or leave it out."},
    "fit_weekday": {"weights offset subset family link submodels": "Use be.stan_glm('y ~ weekday(date)', data)."},
    "stan_* update fit_weekday": {
        "algorithm": "Leave it out: every fit draws from the exact posterior, and most take under a second.",
        "QR": "Leave it out: the engines allow for correlated predictors by themselves.",
        "verbose open_progress show_messages": "Leave it out: only a slow fit shows progress, and refresh=0 hides it.",
        "thin": "Leave it out, and lower iter= for fewer draws.",
        "control": "Give adapt_delta= and max_treedepth= as arguments of their own.",
        "init init_r": "Leave it out: the chains start near the posterior's mode.",
        "na_action": "Leave it out: rows that miss a used value are dropped, with a warning.",
        "contrasts": "Factors get treatment contrasts. Choose the baseline in the formula, as in C(g, base='b').",
        "prior_smooth prior_phi": "Give prior_aux= a dict by parameter. be.prior_summary(fit) lists their names.",
        "prior_counts prior_z prior_intercept_z": "Leave it out: cutpoints and submodels have default priors.",
        "method": "For an ordinal outcome, write link='logit', 'probit' or 'cloglog'.",
        "random": "Put group terms such as (1 | g) in the formula of be.stan_glmer.",
        "draws": "Set iter= and chains=: a chain keeps iter - warmup draws.",
        "sparse mean_PPD model x y keep_every importance_resampling save_warmup pars include chain_id evaluate "
        "sample_file diagnostic_file": _UNUSED,
    },
    "decov": {"reg": "Write regularization=.", "conc": "Write concentration=."},
    "loo* kfold cv_kfold": {
        "k_threshold moment_match reloo": "Rows with a high Pareto k are refitted by be.loo(fit, refit=True).",
        "r_eff r_eff_list": "Leave it out: it is taken as 1.",
        "save_psis psis_object is_method": "Leave it out: the weights are smoothed afresh, and not kept.",
        "save_fits": "Leave it out: the result's .pointwise has each row's held-out prediction.",
        "K": "Write k=.",
        "cores": "Leave it out: all cores are used. For folds, n_jobs= sets their number.",
        "criterion detail": "Leave it out: pass results of be.loo, or of be.kfold, to compare by that.",
        "model_names": "Name the models with a dict, as in {'small': a, 'large': b}.",
        "method BB BB_n alpha optim_*": "Leave it out: the weights are always those of stacking.",
        "type probs": "It gives the mean. For held-out quantiles and sds, use be.cv_kfold(fit).pointwise.",
    },
    "posterior_* log_lik predict": {
        "offset": "Leave it out: the offset is computed from the columns of newdata, as it was in fitting.",
        "fun": "For an outcome such as log(y), pass scale='original'. Otherwise apply your function to the result.",
        "ndraws nsamples": "Write draws=.",
        "re_formula": "Write re_form=: False for a typical group, or 'new' for unseen ones.",
        "se_fit interval level": "Use be.prediction_table(fit, data), or be.posterior_linpred(fit, data).std(axis=0).",
        "XZ": "Leave it out: the design matrix is not returned.",
        "type": "Leave it out: intervals are always central.",
    },
    "tidy": {"conf_int conf_method": "Leave it out: the table always has central intervals, of conf_level=."},
    "avg_predictions": {"variables": "Set the values in the rows, as in data=data.assign(x=1), or use by=."},
    "avg_*": {
        "newdata": "Write data=.",
        "wts": "Write weights=.",
        "re_formula": "Write re_form=: False for a typical group, or 'new' for unseen ones.",
        "type": "Leave it out: effects are always on the outcome's scale.",
        "hypothesis transform": "Compute it from the result's .draws, and summarise that with be.tidy.",
    },
    "rhat neff_ratio": {"pars regex_pars": "The result is a Series by parameter, so select from it."},
    "mcmc_* posterior_interval": {
        "regex_pars": "pars= takes the start of a name. For a pattern, pass fit.draws.filter(regex=...) as the fit.",
        "transformations": "Transform the draws first, and pass that frame as the fit: numpy.exp(fit.draws).",
        "point_est": "Leave it out: the point is the median.",
        "window iter1 n_warmup": "Leave it out: warm-up is not kept. To see part of a trace, use axes.set_xlim.",
        "np np_style divergences rhat": "Leave it out: divergences and high R-hats are reported in fit.troubles.",
    },
    "ppc_* mcmc_* pp_check": {
        "binwidth breaks": "Give the number of bins, as bins=.",
        "freq": "Leave it out: heights are counts.",
        "discrete": "Leave it out: whole numbers are recognised.",
        "bw adjust kernel n_dens trim": "Leave it out: densities have a normal kernel and R's default bandwidth.",
        "pit K interpolate_adj": "Leave it out: the values and their band are computed from y and yrep.",
        "facet_args": "Leave it out. To arrange the panels, pass your own Axes as ax=.",
        "size *_size alpha y_* width linewidth fatten pad probs color_chains area_method bound_distinct": (
            f"Leave it out. {_STYLE}"
        ),
    },
    "*": {
        "object x": "Pass it first, without a name.",
        "digits": "Leave it out, and round the result.",
        "newdata": "Write data=, where the function takes other rows.",
    },
}


def matches(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def function_advice(name: str) -> str | None:
    name = name.replace(".", "_")
    return next((advice for names, advice in FUNCTIONS.items() if matches(name, names.replace(".", "_"))), None)


def argument_advice(function: str, argument: str) -> str | None:
    for functions, table in ARGUMENTS.items():
        for arguments, advice in table.items():
            if matches(function, functions) and matches(argument, arguments):
                return advice
    return None
