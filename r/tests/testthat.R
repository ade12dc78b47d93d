library(testthat)
library(hetra)

test_check("hetra")
