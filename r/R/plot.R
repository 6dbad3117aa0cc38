#' Draw each smooth as fitted, with a larger k, and repaired
#'
#' A smooth of one variable is drawn with bands of two standard errors, and one
#' of two variables as contours at shared levels.
#'
#' @inheritParams as.data.frame.edf_audit
#' @inheritParams repair
#' @param labels The smooths to draw, as in `"s(day)"`. By default, all.
#' @param ... Passed to [plot()] for each panel, such as `ylim`.
#' @return `x`, invisibly.
#' @examplesIf edf_audit_available()
#' fit <- mgcv::gam(accel ~ s(times, k = 5), data = MASS::mcycle, method = "REML")
#' plot(audit(fit))
#' @export
plot.edf_audit <- function(x, labels = NULL, model = NULL, ...) {
  panels <- do.call(c, unname(lapply(chosen_models(x, model), panels_of, named = length(x$models) > 1)))
  if (!length(panels)) fail("There are no curves to draw: the audit refitted no smooth of one or two variables.")
  drawn <- vapply(panels, `[[`, "", "label")
  if (!all(labels %in% drawn)) fail("`labels` must be among: ", toString(unique(drawn)), ".")
  if (!is.null(labels)) panels <- panels[drawn %in% labels]
  if (length(panels) > 1) {
    layout <- rev(grDevices::n2mfrow(min(length(panels), panels_a_page)))
    ask <- length(panels) > panels_a_page && grDevices::dev.interactive()
    before <- graphics::par(mfrow = layout, mar = c(4, 4, 4, 1), ask = ask)
    on.exit(graphics::par(before))
  }
  for (panel in panels) draw_panel(panel, ...)
  invisible(x)
}

panels_a_page <- 6
curve_colours <- c("as fitted" = "#666666", "larger k" = "#D55E00", "repaired" = "#0072B2")

panels_of <- function(record, named) {
  lapply(Filter(function(term) !is.null(term$curve), record$terms), function(term) {
    curves <- list("as fitted" = term$curve$as_fitted, "larger k" = term$curve$larger_k)
    counterpart <- Find(function(other) identical(other$original, term$label), record$repaired$terms)$curve
    if (identical(counterpart$axes, term$curve$axes)) curves$repaired <- counterpart
    title <- paste0(if (named) paste0(record$name, ", "), term$label, ": ", gsub("_", " ", term$verdict))
    c(term$curve[c("variables", "axes")], list(label = term$label, title = title, curves = curves))
  })
}

draw_panel <- function(panel, ...) {
  axes <- panel$axes
  colours <- curve_colours[names(panel$curves)]
  surface <- length(axes) == 2
  edges <- if (!surface) lapply(panel$curves, function(x) c(x$estimate - 2 * x$se, rev(x$estimate + 2 * x$se)))
  frame <- list(
    x = range(axes[[1]]), y = range(if (surface) axes[[2]] else unlist(edges), finite = TRUE), type = "n",
    main = panel$title, xlab = panel$variables[1], ylab = if (surface) panel$variables[2] else "effect"
  )
  do.call(graphics::plot, utils::modifyList(frame, list(...)))
  heights <- pretty(unlist(lapply(panel$curves, `[[`, "estimate")), 7)
  for (name in names(colours)) {
    estimate <- panel$curves[[name]]$estimate
    if (surface) {
      grid <- do.call(rbind, estimate)
      graphics::contour(axes[[1]], axes[[2]], grid, levels = heights, col = colours[name], add = TRUE)
    } else {
      band <- grDevices::adjustcolor(colours[name], 0.15)
      graphics::polygon(c(axes[[1]], rev(axes[[1]])), edges[[name]], col = band, border = NA)
      graphics::lines(axes[[1]], estimate, col = colours[name], lwd = 2)
    }
  }
  graphics::legend(
    mean(graphics::par("usr")[1:2]), graphics::par("usr")[4], names(colours), col = colours, lwd = 2,
    horiz = TRUE, xjust = 0.5, yjust = 0.15, bty = "n", cex = 0.8, seg.len = 1, xpd = NA
  )
}
