hetra_add_layer(tables SEES files)
hetra_unite(hetra_tables tables
  batch.cpp design_builder.cpp feature_column.cpp features.cpp regression_reader.cpp regression_table.cpp
  sources/decoder.cpp sources/delimited.cpp sources/frame.cpp sources/layout.cpp sources/npy.cpp sources/records.cpp
  summariser.cpp table_reader.cpp terms.cpp variables.cpp)
target_link_libraries(hetra_tables PRIVATE LIBCSV::csv OpenMP::OpenMP_CXX)
