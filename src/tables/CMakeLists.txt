find_package(pegtl 3 REQUIRED)

hetra_add_layer(tables SEES files modules)
hetra_unite(hetra_tables tables
  batch.cpp design_builder.cpp feature_column.cpp features.cpp people.cpp reading_notes.cpp regression_reader.cpp regression_table.cpp
  summariser.cpp table_reader.cpp terms.cpp variables.cpp)
hetra_unite(hetra_tables formulas
  formula/arithmetic.cpp formula/formula.cpp formula/syntax.cpp kept_rows.cpp model_terms.cpp parts.cpp response.cpp
  table_prediction.cpp withholding.cpp)
hetra_unite(hetra_tables sources
  notation.cpp sources/arrow_stream.cpp sources/decoder.cpp sources/delimited.cpp sources/formats.cpp sources/frame.cpp
  sources/layout.cpp sources/npy.cpp sources/records.cpp sources/text_pieces.cpp typed_source.cpp)
target_link_libraries(hetra_tables PRIVATE LIBCSV::csv OpenMP::OpenMP_CXX taocpp::pegtl)
target_include_directories(hetra_tables PRIVATE ${PROJECT_SOURCE_DIR}/kernels/system)
