hetra_add_layer(learnware/models/training SEES plugins readers)
target_sources(hetra_training PRIVATE forest.cpp leaf_guard.cpp)
target_compile_options(hetra_training PRIVATE ${HETRA_QUICK_COMPILE})
