# A point estimate by lme4, with its defaults; see with_bayeval.py.
suppressMessages(library(lme4))
invisible(Sys.setlocale("LC_COLLATE", "C")) # so that factor levels sort as in Python
files <- commandArgs(trailingOnly = TRUE)
job <- jsonlite::fromJSON(files[1])
data <- read.csv(job$csv, stringsAsFactors = TRUE)

estimate <- function() {
  formula <- as.formula(job$formula)
  seconds <- system.time(
    fit <- if (job$family == "gaussian") lmer(formula, data) else glmer(formula, data, family = job$family)
  )[["elapsed"]]
  convergence <- fit@optinfo$conv
  list(
    seconds = seconds, names = I(names(fixef(fit))), estimate = I(unname(fixef(fit))),
    converged = convergence$opt == 0 && !any(grepl("failed to converge", convergence$lme4$messages))
  )
}

invisible(lmer(Reaction ~ Days + (1 | Subject), sleepstudy)) # warms up
runs <- list(estimate())
if (runs[[1]]$seconds < 5) runs <- c(runs, list(estimate(), estimate()))
jsonlite::write_json(runs, files[2], auto_unbox = TRUE, digits = NA)
