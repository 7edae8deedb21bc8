# A forecaster in R: regimebench run "exec:Rscript examples/model.R" --tasks holstein-quench
# It is a linear autoregression. The last argument is the folder of one call.
folder <- tail(commandArgs(trailingOnly = TRUE), 1)
read <- function(name) read.csv(file.path(folder, paste0(name, ".csv")), colClasses = "numeric")
series <- function(name) with(read(name), matrix(value_0, nrow = max(time) + 1))  # [time, trajectory]
request <- read.csv(file.path(folder, "request.csv"))
saved <- file.path(folder, "..", "state", "model.rds")
set.seed(request$seed)
lags <- 20

if (request$action == "fit") {
  examples <- do.call(rbind, apply(series("train"), 2, embed, lags + 1, simplify = FALSE))
  fit <- lm.fit(examples[, -1], examples[, 1])
  saveRDS(list(weights = rev(fit$coefficients), noise = sd(fit$residuals)), saved)
} else {
  model <- readRDS(saved)
  past <- tail(series("context"), lags)
  future <- matrix(0, request$steps, ncol(past))
  for (step in seq_len(request$steps)) {
    future[step, ] <- model$weights %*% past + request$sample * rnorm(ncol(past), sd = model$noise)
    past <- rbind(past[-1, ], future[step, ])
  }
  answer <- data.frame(trajectory = c(col(future)) - 1, step = c(row(future)) - 1, value_0 = c(future))
  write.csv(answer, file.path(folder, "answer.csv"))
}
