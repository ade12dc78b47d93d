hetra_add_layer(batches SEES core numerics mixed)
hetra_unite(hetra_batches batches batch_plan.cpp bootstrap.cpp fit_each.cpp fitter.cpp refit.cpp single_fits.cpp)
