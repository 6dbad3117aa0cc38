#' Is the Python package installed?
#'
#' The audit is done by the command `edf-audit`, from the Python package of the
#' same name. It is looked for on the `PATH`, in `~/.local/bin`, and as a module
#' of `python3` or `python`.
#'
#' To use another, set the environment variable `EDF_AUDIT_PYTHON`, for example
#' in `.Renviron`, to the path of a Python that has the package.
#'
#' @return `TRUE` or `FALSE`.
#' @examples
#' edf_audit_available()
#' @export
edf_audit_available <- function() !is.null(find_command())

find_command <- function() {
  pythons <- Sys.getenv("EDF_AUDIT_PYTHON")
  if (!nzchar(pythons)) {
    commands <- Sys.which(c("edf-audit", path.expand("~/.local/bin/edf-audit")))
    if (any(nzchar(commands))) return(commands[nzchar(commands)][[1]])
    pythons <- c("python3", "python")
  }
  for (python in Sys.which(path.expand(pythons))) {
    command <- c(python, "-P", "-m", "edf_audit") # -P: never import from the working directory
    if (nzchar(python) && run(command, "--version", stdout = FALSE, stderr = FALSE) == 0) return(command)
  }
}

run <- function(command, arguments, ...) {
  suppressWarnings(system2(command[1], shQuote(c(command[-1], arguments)), ...))
}

ask_python <- function(request, folder) {
  command <- find_command()
  if (is.null(command)) {
    fail(
      "edfaudit needs the Python package edf-audit (Python 3.11 or newer). Install it in a terminal with\n\n  ",
      install_command(), "\n\nIf it is installed already, see ?edf_audit_available."
    )
  }
  file <- file.path(folder, "answer.json")
  on.exit(unlink(file))
  jsonlite::write_json(request, file.path(folder, "request.json"), auto_unbox = TRUE, null = "null", na = "string", digits = NA)
  status <- run(command, c("answer-r", folder), stdout = FALSE)
  if (status == 130) fail("The audit was interrupted.")
  if (status != 0 || !file.exists(file)) {
    fail(
      paste(command, collapse = " "), " stopped with status ", status, ". If it is older than ",
      utils::packageVersion("edfaudit"), ", upgrade it with\n\n  ", install_command()
    )
  }
  answer <- jsonlite::read_json(file, simplifyVector = TRUE, simplifyDataFrame = FALSE, simplifyMatrix = FALSE)
  if (!is.null(answer$error)) fail(answer$error)
  answer
}

# This runs when the package is installed, in r/ of the clone that also holds the Python package.
clone <- normalizePath("..", winslash = "/")

install_command <- function(about = utils::packageDescription("edfaudit")) {
  python <- Sys.getenv("EDF_AUDIT_PYTHON")
  python <- if (nzchar(python)) shQuote(path.expand(python)) else if (.Platform$OS.type == "windows") "python" else "python3"
  url <- if (identical(about$RemoteType, "github")) {
    paste0("https://github.com/", about$RemoteUsername, "/", about$RemoteRepo)
  } else if (isTRUE(grepl("git", about$RemoteType))) {
    sub("^([^/:]+@[^/:]+):", "ssh://\\1/", about$RemoteUrl) # pip does not read git@host:path
  }
  source <- if (!is.null(url)) {
    shQuote(paste0("git+", url, "@", about$RemoteSha))
  } else if (dir.exists(file.path(clone, "edf_audit"))) {
    shQuote(clone)
  } else {
    ".    # in a clone of edf-audit"
  }
  paste(python, "-m pip install", source)
}
