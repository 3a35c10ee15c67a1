# The folders in import/, in the order in which they are asked about a file. The last two take any
# JSON and any other text, so a new format goes above them.
set(formats
  config
  workload_file
  trace
  op_table)

wavecast_library(data)
list(TRANSFORM formats PREPEND import/ OUTPUT_VARIABLE format_folders)
wavecast_merge(wavecast_data . describe graph ops store import ${format_folders})
target_link_libraries(wavecast_data
  PUBLIC wavecast::devices
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json simdjson::simdjson SQLite::SQLite3 ZLIB::ZLIB
          ${WAVECAST_ZSTD_LIBRARY})
target_include_directories(wavecast_data SYSTEM PRIVATE ${WAVECAST_ZSTD_INCLUDE_DIR})

foreach(format IN LISTS formats)
  string(APPEND format_declarations "Format ${format}_format();\n")
  string(APPEND format_calls "${format}_format(), ")
endforeach()
configure_file(import/formats.h.in generated/import/formats.h @ONLY)
target_include_directories(wavecast_data PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
wavecast_embed(wavecast_data op_files
  ${CMAKE_CURRENT_SOURCE_DIR}/ops/ops.csv ${CMAKE_CURRENT_SOURCE_DIR}/ops/aliases.csv)
wavecast_embed(wavecast_data family_files ${CMAKE_CURRENT_SOURCE_DIR}/import/config/families.json)
file(GLOB transformers CONFIGURE_DEPENDS import/config/models/*.json)
wavecast_embed(wavecast_data transformer_files ${transformers})

# The table of ops and the step graph, for wavecast's own libraries. They are not installed.
add_library(wavecast_data_internals INTERFACE)
target_include_directories(wavecast_data_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
