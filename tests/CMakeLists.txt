find_package(GTest REQUIRED)
include(GoogleTest)

# One executable for each folder, which may also include that folder's private headers.
function(wavecast_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  set(target ${folder}_test)
  add_executable(${target} ${sources})
  wavecast_configure(${target})
  wavecast_merge(${target} ${folder})
  target_compile_options(${target} PRIVATE -O0)  # Test code builds faster than it would run.
  target_include_directories(${target} PRIVATE . ${PROJECT_SOURCE_DIR}/${folder})
  target_compile_definitions(${target} PRIVATE WAVECAST_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${target} PRIVATE ${ARGN} fmt::fmt GTest::gmock GTest::gtest_main)
  # Loading libtorch takes longer than most cases do, so those that need it share a process.
  set(own_process *)
  if(folder STREQUAL measure)
    set(own_process Gpu*)
    add_test(NAME Measure.OnTheCpu COMMAND ${target} --gtest_filter=-${own_process})
  endif()
  gtest_discover_tests(${target}
    TEST_FILTER ${own_process} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120)
endfunction()

wavecast_test(devices wavecast::devices nlohmann_json::nlohmann_json ZLIB::ZLIB)
# NVIDIA's occupancy calculator, the oracle for ours, is one header that needs no GPU or library.
file(GLOB wheel_includes ${PROJECT_SOURCE_DIR}/.venv/lib/python*/site-packages/nvidia/*/include)
find_path(WAVECAST_CUDA_OCCUPANCY_DIR cuda_occupancy.h
  PATHS ENV CUDA_HOME /usr/local/cuda ${wheel_includes} PATH_SUFFIXES include)
if(EXISTS ${WAVECAST_CUDA_OCCUPANCY_DIR}/cuda_occupancy.h)
  set_source_files_properties(devices/occupancy_test.cpp PROPERTIES
    COMPILE_OPTIONS "-isystem;${WAVECAST_CUDA_OCCUPANCY_DIR}")
endif()
wavecast_test(data wavecast::data nlohmann_json::nlohmann_json SQLite::SQLite3 ZLIB::ZLIB)
wavecast_test(predict wavecast_predict_internals ZLIB::ZLIB)

add_subdirectory(release)
add_subdirectory(cupti)
if(TARGET cupti_stand_in)
  wavecast_test(cupti cupti_stand_in wavecast::cupti_headers ${CMAKE_DL_LIBS})
  target_include_directories(cupti_test PRIVATE ${PROJECT_SOURCE_DIR}/measure/cupti)
  # As on a machine with torch's wheels alone: the loader sees no CUDA toolkit.
  find_program(WAVECAST_LOADER NAMES ld-linux-x86-64.so.2 ld-linux-aarch64.so.1 PATHS /lib64 /lib)
  if(WAVECAST_LOADER)
    add_test(NAME Cupti.NeedsNoToolkit
      COMMAND ${WAVECAST_LOADER} --inhibit-cache $<TARGET_FILE:cupti_test> --gtest_filter=*Real*)
    set_tests_properties(Cupti.NeedsNoToolkit PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=)
  endif()
endif()

wavecast_test(tools wavecast_evaluate wavecast_corpus nlohmann_json::nlohmann_json)
add_dependencies(tools_test wavecast_cli)
target_compile_definitions(tools_test PRIVATE WAVECAST_BINARY="$<TARGET_FILE:wavecast_cli>")
add_test(NAME Install.ServesAConsumerAndRunsAnywhere
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/install/check.sh ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR}
          -G ${CMAKE_GENERATOR} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
          "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}" "-DCMAKE_EXE_LINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS}"
          "-DCMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH}")
add_test(NAME Run.InstallsOrListsWhatIsMissing COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/run_test.sh)

if(WAVECAST_HAS_TORCH)
  wavecast_test(train wavecast_train)
  wavecast_test(measure wavecast::replay wavecast::measure wavecast::cupti $<TARGET_NAME_IF_EXISTS:cupti_stand_in>)
  target_compile_definitions(measure_test PRIVATE NDEBUG AT_PER_OPERATOR_HEADERS)
endif()

# A test for each folder, started before the short ones, so that no core waits for them at the end.
if(EXISTS ${WAVECAST_PYTHON})
  file(GLOB python_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
  list(TRANSFORM python_tests REPLACE "/.*" "" OUTPUT_VARIABLE folders)
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    add_test(NAME Pytest.${folder}
      COMMAND ${WAVECAST_PYTHON} -m pytest -q -rfs -p no:cacheprovider tests/${folder}
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(Pytest.${folder} PROPERTIES
      COST 100 ENVIRONMENT WAVECAST_BINARY=$<TARGET_FILE:wavecast_cli>)
  endforeach()
endif()
