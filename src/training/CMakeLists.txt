hetra_add_layer(training SEES modules storage)
target_sources(hetra_training PRIVATE forest.cpp)
target_compile_options(hetra_training PRIVATE ${HETRA_QUICK_COMPILE})
