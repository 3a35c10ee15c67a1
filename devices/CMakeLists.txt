add_subdirectory(text)

wavecast_library(devices)
file(GLOB sources *.cpp)  # Without text/.
set_target_properties(wavecast_devices PROPERTIES SOURCES "${sources}")
wavecast_merge(wavecast_devices .)
target_link_libraries(wavecast_devices
  PUBLIC wavecast::text
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

file(GLOB architectures CONFIGURE_DEPENDS architectures/*.json)
wavecast_embed(wavecast_devices architecture_files ${architectures})
wavecast_embed(wavecast_devices cloud_files ${CMAKE_CURRENT_SOURCE_DIR}/cloud/names.json)
file(GLOB catalog CONFIGURE_DEPENDS catalog/*.json)
wavecast_embed(wavecast_devices catalog_files ${catalog})
