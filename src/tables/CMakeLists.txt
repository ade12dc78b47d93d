hetra_add_layer(tables SEES files plugins)
hetra_unite(hetra_tables tables
  batch.cpp features/feature_column.cpp features/features.cpp features/people.cpp parsing/reading_notes.cpp table_reader.cpp)
hetra_unite(hetra_tables sources
  parsing/notation.cpp parsing/spellings.cpp parsing/totals.cpp parsing/typed_source.cpp
  sources/arrow_stream.cpp sources/decoder.cpp sources/delimited.cpp
  sources/formats.cpp sources/frame.cpp sources/layout.cpp sources/npy.cpp sources/records.cpp sources/text_pieces.cpp)
target_link_libraries(hetra_tables PRIVATE OpenMP::OpenMP_CXX)
target_include_directories(hetra_tables PRIVATE ${PROJECT_SOURCE_DIR}/kernels/system)
