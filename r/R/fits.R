# Finds the models in what the user passed, and saves each for Python.

find_fits <- function(x, name) {
  fits <- fits_in(x, name)
  if (inherits(x, "Gam")) fail("`", name, "` is from the gam package, which has no basis dimension k to audit.")
  if (!length(fits)) {
    fail("`", name, "` is of class ", class(x)[1], ", and holds no model from gam, bam, gamm or gamm4.")
  }
  stats::setNames(fits, make.unique(names(fits)))
}

fits_in <- function(x, name) {
  if (!is.list(x)) return(list())
  if (inherits(gam_of(x), "gam")) return(stats::setNames(list(x), name))
  x <- unclass(x)
  inner <- names_or(x, paste0(name, "[[", seq_along(x), "]]"))
  do.call(c, unname(Map(fits_in, x, inner)))
}

gam_of <- function(fit) {
  mixed <- "gam" %in% names(fit) && any(c("lme", "mer") %in% names(fit)) &&
    (inherits(fit[["lme"]], "lme") || isS4(fit[["mer"]]))
  if (mixed) fit[["gam"]] else fit
}

name_of <- function(expression, otherwise) {
  short <- is.name(expression) || (is.call(expression) && deparse1(expression[[1]]) %in% c("$", "[["))
  if (short && !identical(expression, quote(.))) deparse1(expression) else otherwise
}

names_or <- function(x, otherwise) {
  if (is.null(names(x))) otherwise else ifelse(nzchar(names(x)), names(x), otherwise)
}

save_model <- function(model, name, folder) {
  dir.create(folder)
  saved <- list(file = file.path(folder, "fit.rds"), name = name)
  save_alone(model$fit, saved$file, family_environments(gam_of(model$fit)$family))
  if (!is.null(model$table)) {
    saved$data <- file.path(folder, "data")
    save_alone(model$table[vapply(model$table, is.atomic, NA)], saved$data)
  }
  saved
}

# A fit refers to the frame of the function that made it, and saveRDS() would write all that is there.
save_alone <- function(object, file, wanted = list()) {
  omit <- function(reference) if (!any(vapply(wanted, identical, NA, reference))) "omitted"
  saveRDS(object, file, compress = FALSE, refhook = omit)
}

# A family keeps its parameters in the frame of its constructor, or in an environment of hidden names.
family_environments <- function(x) {
  if (is.list(x)) return(do.call(c, lapply(unclass(x), family_environments)))
  home <- if (is.function(x)) environment(x)
  if (!is.null(home) && (isNamespace(parent.env(home)) || !length(ls(home)))) list(home)
}
