add_subdirectory(cupti)
if(NOT WAVECAST_HAS_TORCH)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS profiler/*.cpp)
add_library(wavecast_measure STATIC ${sources})
add_library(wavecast::measure ALIAS wavecast_measure)
set_target_properties(wavecast_measure PROPERTIES EXPORT_NAME measure)
wavecast_configure(wavecast_measure)
wavecast_merge(wavecast_measure profiler)
target_include_directories(wavecast_measure
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# at::RecordFunction has another layout without NDEBUG than the one that libtorch was built with.
target_compile_definitions(wavecast_measure PRIVATE NDEBUG AT_PER_OPERATOR_HEADERS)
target_link_libraries(wavecast_measure
  PUBLIC wavecast::data wavecast::devices wavecast::torch
  PRIVATE fmt::fmt wavecast::cupti ${CMAKE_DL_LIBS})

# An export of its own, so that only those who ask for the component need torch.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wavecast)
install(TARGETS wavecast_measure EXPORT wavecast-measure)
install(EXPORT wavecast-measure NAMESPACE wavecast:: DESTINATION ${package_dir})
install(FILES ${PROJECT_SOURCE_DIR}/cmake/Torch.cmake DESTINATION ${package_dir})
install(DIRECTORY include/ TYPE INCLUDE)

add_subdirectory(replay)
