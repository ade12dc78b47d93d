hetra_add_layer(training SEES modules storage)
target_sources(hetra_training PRIVATE forest.cpp leaf_guard.cpp)
target_compile_options(hetra_training PRIVATE ${HETRA_QUICK_COMPILE})
