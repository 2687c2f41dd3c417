# Maximum-likelihood fits of public data, for tests/families/test_against_maximum_likelihood.py.
# Run as: Rscript families.R families.json. It needs MASS, pscl, betareg and jsonlite.
data("bioChemists", package = "pscl")
options(contrasts = c("contr.treatment", "contr.treatment"))

estimates <- function(estimate, covariance, names) {
  Map(function(value, se) c(value, se), setNames(unname(estimate), names), sqrt(diag(covariance)))
}
from <- function(fit, names) estimates(coef(fit), vcov(fit), names)
found <- list()

for (link in c("logit", "probit", "cloglog")) {
  method <- if (link == "logit") "logistic" else link
  fit <- MASS::polr(Sat ~ Infl + Cont, MASS::housing, weights = Freq, method = method, Hess = TRUE)
  names <- c("Infl[T.Medium]", "Infl[T.High]", "Cont[T.High]", "cut[Low|Medium]", "cut[Medium|High]")
  found[[paste("ordinal", link)]] <- estimates(c(coef(fit), fit$zeta), vcov(fit), names)

  # The observed information, which a posterior follows, in place of the expected one.
  fit <- betareg::betareg(I(lstat / 100) ~ rm | rm, MASS::Boston, link = link, hessian = TRUE)
  found[[paste("beta", link)]] <- from(fit, c("Intercept", "rm", "phi_Intercept", "phi_rm"))

  fit <- glm(I(art > 0) ~ kid5 + phd, binomial(link), bioChemists)
  found[[paste("binomial", link)]] <- from(fit, c("Intercept", "kid5", "phd"))
}

fit <- pscl::zeroinfl(art ~ kid5 + ment | kid5, bioChemists)
found[["zero_inflated_poisson log"]] <- from(fit, c("Intercept", "kid5", "ment", "zero_Intercept", "zero_kid5"))

boston <- MASS::Boston

fit <- glm(medv ~ rm + lstat, Gamma("log"), boston)
shape <- MASS::gamma.shape(fit)
found[["gamma log"]] <- estimates(
  c(coef(fit), shape$alpha), diag(c(diag(vcov(fit, dispersion = 1 / shape$alpha)), shape$SE^2)),
  c("Intercept", "rm", "lstat", "shape")
)
found[["lognormal log"]] <- from(lm(log(medv) ~ rm + lstat, boston), c("Intercept", "rm", "lstat"))

# A hurdle is two separate models.
zeros <- from(glm(I(ment == 0) ~ phd, binomial, bioChemists), c("zero_Intercept", "zero_phd"))
positive <- subset(bioChemists, ment > 0)
fit <- glm(ment ~ phd, Gamma("log"), positive)
covariance <- vcov(fit, dispersion = 1 / MASS::gamma.shape(fit)$alpha)
found[["hurdle_gamma log"]] <- c(estimates(coef(fit), covariance, c("Intercept", "phd")), zeros)
found[["hurdle_lognormal log"]] <- c(from(lm(log(ment) ~ phd, positive), c("Intercept", "phd")), zeros)

fit <- pscl::zeroinfl(zn ~ 1 | 1, transform(boston, zn = round(zn)), dist = "negbin")
found[["zero_inflated_neg_binomial_2 log"]] <- from(fit, c("Intercept", "zero_Intercept"))

fit <- MASS::fitdistr(MASS::SP500, "t")
found[["student_t identity"]] <- from(fit, c("Intercept", "sigma", "nu"))

jsonlite::write_json(found, commandArgs(trailingOnly = TRUE)[1], digits = 6, pretty = TRUE)
